"""Pictures of graphs."""

import abc
import shutil
import subprocess


class Picture(abc.ABC):
    """A notebook shows it, if Graphviz is installed."""

    @abc.abstractmethod
    def to_dot(self) -> str:
        """The picture in Graphviz's language."""

    def to_svg(self) -> str:
        """Needs Graphviz's `dot` program."""
        return subprocess.run(
            ["dot", "-Tsvg"], input=self.to_dot(), stdout=subprocess.PIPE, encoding="utf-8", check=True
        ).stdout

    def _repr_svg_(self) -> str | None:
        return self.to_svg() if shutil.which("dot") else None
