"""What the rules are written with.

A rule gets the results that PyTorch expects, and then the node's arguments, with a Value for each tensor and an Extent
for each dynamic integer. What it returns is broadcast and rounded to those results. It raises UnsupportedError to leave
the node to PyTorch, and so does an argument that its signature lacks.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from gkfuse import Extent, Graph, UnsupportedError, Value, ops

Operand = Value | Extent | float
_Rule = TypeVar("_Rule", bound=Callable[..., Any])

RULES: dict[Any, Callable[..., Any]] = {}
_HOLD_ANY_SIZE = ("int32", "int64", "bfloat16", "float32", "float64")


class DynamicInteger(Extent):
    """PyTorch compiles again if the sign of one that it has used as a place changes."""

    def __init__(self, formula: str, graph: Graph, *, is_negative: bool) -> None:
        super().__init__(formula, formula, graph)
        self.is_negative = is_negative


@dataclass(frozen=True)
class Result:
    graph: Graph
    dtype: str
    shape: list[Any]
    # For the rules that depend on strides, or on the sizes in the call that is being compiled.
    node: torch.fx.Node

    def exact(self, x: Operand) -> Value:
        """In the result's type."""
        return converted(self.graph, x, self.dtype)

    def wide(self, x: Operand) -> Value:
        """Rounded to the result's type, and then in the type in which PyTorch computes that."""
        return widened(self.exact(x))

    def factor(self, x: Operand) -> Value:
        """The same for a factor or a divisor, which is not rounded to half precision on the way if it is a scalar."""
        is_scalar = not isinstance(x, Value) or x.ndim == 0
        return converted(self.graph, x, wide_type(self.dtype)) if is_scalar else self.wide(x)

    def checked(self, x: Operand) -> Value:
        """In the result's type, for an operator that raises an error if a number does not fit there."""
        if isinstance(x, int | float) and is_float(self.dtype) and math.isfinite(x):
            require(abs(x) <= torch.finfo(getattr(torch, self.dtype)).max, f"{x} is no {self.dtype}")
        require(not isinstance(x, Extent) or self.dtype in _HOLD_ANY_SIZE, f"a dynamic integer may be no {self.dtype}")
        return self.exact(x)


def rule(names: str) -> Callable[[_Rule], _Rule]:
    """Each name is an overload, such as `add.Tensor`. It is ATen's, unless it starts as in `prims::fma`."""

    def register(function: _Rule) -> _Rule:
        for name in names.split():
            library, _, op = name.rpartition("::")
            path = (op if "." in op else f"{op}.default").split(".")
            RULES[functools.reduce(getattr, path, getattr(torch.ops, library or "aten"))] = function
        return function

    return register


def require(condition: object, reason: str) -> None:
    if not condition:
        raise UnsupportedError(reason)


def require_static(*settings: Any) -> None:
    require(not any(isinstance(setting, Extent) for setting in settings), "one of its settings is a dynamic integer")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def is_float(dtype: str) -> bool:
    return "float" in dtype


def wide_type(dtype: str) -> str:
    return "float32" if dtype in ("float16", "bfloat16") else dtype


def cast(x: Value, dtype: str) -> Any:
    return x if x.dtype == dtype else ops.Cast(x, dst_type=dtype)


def widened(x: Value) -> Value:
    return cast(x, wide_type(x.dtype))


def _truncated(x: Value, dtype: str) -> Any:
    """x86 gives the least int32 or int64 for whatever does not fit, and a narrower type gets the low bits."""
    whole, bound = ("int64", 2**63) if dtype in ("int64", "uint8") else ("int32", 2**31)
    x = widened(x)
    return cast(ops.Select(abs(x) < float(bound), cast(x, whole), x.graph.constant(-bound, whole)), dtype)


def converted(graph: Graph, x: Operand, dtype: str) -> Value:
    if isinstance(x, Value):
        truncates = is_float(x.dtype) and "int" in dtype
        return _truncated(x, dtype) if truncates else cast(x, dtype)
    require(isinstance(x, Extent | int | float), f"gkfuse does not take the number {x}")
    if not isinstance(x, Extent) and not is_float(dtype):
        require(math.isfinite(x), f"{x} is no {dtype}")
        x = bool(x) if dtype == "bool" else int(x)
    return Value(graph, graph._number_of(x, dtype))


def axis_of(x: Value, dim: int) -> int:
    require(isinstance(dim, int), "its axis is dynamic")
    return dim % max(x.ndim, 1)


def reshaped(x: Value, shape: Sequence[Any]) -> Any:
    return ops.Reshape(x, shape=list(shape))


def replaced(items: Sequence[Any], place: int, item: Any) -> list[Any]:
    return [*items[:place], item, *items[place + 1 :]]


def counting(graph: Graph, length: Any) -> Value:
    """0, 1 and so on, as int64."""
    return graph._apply("Iota", (), {"size": [length]})[0]


def checked(indices: Value, low: Any, high: Any) -> Any:
    """As int64. The run fails unless `low <= index < high`."""
    require("int" in indices.dtype and indices.dtype != "uint8", "it has a mask for an index")
    return cast(ops.CheckedIndex(indices, range=[low, high]), "int64")
