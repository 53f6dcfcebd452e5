"""Pictures of graphs."""

import abc
import subprocess
from pathlib import Path

PROGRAM = Path(__file__).parent / "bin/gkfuse"


class Picture(abc.ABC):
    """A notebook shows it."""

    @abc.abstractmethod
    def to_dot(self) -> str:
        """The picture in Graphviz's language."""

    def to_svg(self) -> str:
        command = [str(PROGRAM), "draw", "/dev/stdin"]
        return subprocess.run(command, input=self.to_dot(), stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout

    def _repr_svg_(self) -> str:
        return self.to_svg()
