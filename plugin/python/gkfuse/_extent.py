"""Extents that are known only when a graph is called."""

import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gkfuse._graph import Graph


def _arithmetic(sign: str, *, is_mirrored: bool = False) -> Callable[["Extent", Any], "Extent"]:
    def method(self: "Extent", other: Any) -> Any:
        if isinstance(other, numbers.Integral):
            other = Extent(str(other), str(other), self.graph)
        if not isinstance(other, Extent):
            return NotImplemented
        if other.graph is not self.graph:
            raise ValueError("gkfuse: the extent belongs to another graph")
        first, second = (other, self) if is_mirrored else (self, other)
        return Extent(f"({first}){sign}({second})", f"({first.formula}){sign}({second.formula})", self.graph)

    return method


class Extent:
    """The length of a tensor's axis. `+`, `-` and `*` work on it, and an operator's shape or bounds may hold it."""

    def __init__(self, name: str, formula: str, graph: "Graph") -> None:
        self.graph = graph
        self._name = name
        # It points at the tensor, and so stays right whichever operand of that turns out to broadcast.
        self.formula = formula

    def __repr__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Extent) and "?" in self._name:
            is_same = (other.graph, other.formula) == (self.graph, self.formula)
        else:
            is_same = isinstance(other, Extent | str) and str(other) == self._name
        if not is_same and isinstance(other, Extent | numbers.Number):
            self._require_no_guess()
        return is_same

    def __bool__(self) -> bool:
        self._require_no_guess()
        return True

    def _require_no_guess(self) -> None:
        if self.graph._is_traced:
            raise TypeError(f"gkfuse: the extent {self} is not known until the graph runs")

    def __hash__(self) -> int:
        return hash(self._name)

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", is_mirrored=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", is_mirrored=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", is_mirrored=True)

    def __neg__(self) -> "Extent":
        return 0 - self
