"""Pictures of graphs."""

import abc
import subprocess
from pathlib import Path

from gkfuse._api import UnsupportedError

PROGRAM = Path(__file__).parent / "bin/gkfuse"


class Picture(abc.ABC):
    """A notebook shows it."""

    @abc.abstractmethod
    def to_dot(self) -> str:
        """The picture in Graphviz's language."""

    def to_svg(self) -> str:
        """Raises UnsupportedError if the picture is too large to lay out."""
        command = [str(PROGRAM), "draw", "/dev/stdin"]
        done = subprocess.run(command, input=self.to_dot(), capture_output=True, encoding="utf-8")
        if done.returncode != 0:
            raise UnsupportedError(done.stderr.strip())
        return done.stdout

    def _repr_svg_(self) -> str | None:
        try:
            return self.to_svg()
        except UnsupportedError:
            return None
