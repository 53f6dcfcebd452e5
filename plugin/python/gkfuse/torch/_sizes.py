"""PyTorch's symbolic integers: where a call finds their values, and how gkfuse spells them."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import sympy
import torch
from torch import fx
from torch.utils._sympy.value_ranges import bound_sympy

from gkfuse import UnsupportedError

Size: TypeAlias = int | torch.SymInt
# The values of a graph's sources in one call.
Numbers = tuple[int, ...]


def expression(size: Size | torch.SymFloat) -> Any:
    return sympy.Integer(size) if isinstance(size, int) else size.node.expr


def typical(size: Size) -> int:
    """Its value in the call that is being compiled. Unlike `int`, this adds no guard."""
    return int(size.node.hint or 0) if isinstance(size, torch.SymInt) else size


class Sizes:
    """The sources of a graph's symbols are its integer inputs, and the extents of its tensor inputs."""

    def __init__(self, inputs: Iterable[fx.Node]) -> None:
        # With the axis, for a tensor.
        self.sources: dict[Any, tuple[fx.Node, int | None]] = {}
        for node in inputs:
            value = node.meta.get("val")
            is_tensor = isinstance(value, torch.Tensor) and not value.is_nested
            for axis, size in enumerate(value.shape) if is_tensor else [(None, value)]:
                if isinstance(size, torch.SymInt) and not self.knows(size):
                    self.sources[expression(size)] = (node, axis)

    def knows(self, size: Size | torch.SymFloat) -> bool:
        if isinstance(size, int):
            return True
        formula = expression(size)
        return not formula.xreplace({source: sympy.Dummy() for source in self.sources}).has(*formula.free_symbols)

    def evaluator(self, size: Any) -> Callable[[Numbers], Any]:
        """Takes a Size or its expression, or a symbolic float."""
        kind = float if isinstance(size, torch.SymFloat) else int
        formula = expression(size) if isinstance(size, Size | torch.SymFloat) else size
        if formula.is_Integer:
            constant = kind(formula)
            return lambda _numbers: constant
        return lambda numbers: kind(formula.xreplace(dict(zip(self.sources, map(sympy.Integer, numbers), strict=True))))

    def polynomial(self, formula: Any, name_of: Callable[[Any], str]) -> str:
        """In gkfuse's notation. Any part that is no sum or product, such as a quotient, needs a name of its own."""
        if formula.is_Integer:
            return str(formula) if formula >= 0 else f"(0{formula})"
        if formula not in self.sources and (formula.is_Add or formula.is_Mul):
            return "(" + ("+" if formula.is_Add else "*").join(self.polynomial(x, name_of) for x in formula.args) + ")"
        if formula not in self.sources and formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
            return "*".join([self.polynomial(formula.base, name_of)] * int(formula.exp))
        if formula.is_nonnegative:
            return name_of(formula)
        # A name is never negative, so it counts from the lowest value. Unpadded strides give such quotients.
        lowest = bound_sympy(formula).lower
        if not isinstance(lowest, sympy.Integer):
            raise UnsupportedError("it has a dynamic integer that may be negative")
        # Simplified, the sum might no longer contain a source.
        surplus = sympy.Add(formula, -lowest, evaluate=False)
        return f"({name_of(surplus)}+{self.polynomial(lowest, name_of)})"
