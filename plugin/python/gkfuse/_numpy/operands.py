"""What the functions are written with: their table, and numpy's rules for types and axes."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from gkfuse._extent import Extent
from gkfuse._graph import Graph
from gkfuse._value import FUNCTIONS, Value, View, type_name

Axes = int | Sequence[int] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])


def implements(names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def as_numpy_type(dtype: str) -> np.dtype[Any]:
    """numpy lacks bfloat16, whose rules are those of float16."""
    return np.dtype("float16" if dtype == "bfloat16" else str(dtype))


def like_numpy(found: np.dtype[Any], given: str) -> str:
    """The way back from `as_numpy_type`, for what numpy made of the type `given`."""
    return "bfloat16" if given == "bfloat16" and found == np.float16 else type_name(found)


def is_number(x: Any) -> bool:
    return x.is_number if isinstance(x, Value) else isinstance(x, int | float | np.generic | Extent)


@functools.cache
def _promoted(tensors: frozenset[str], has_integer: bool, has_float: bool) -> str:
    if {"float16", "bfloat16"} <= tensors:
        tensors |= {"float32"}
    common = np.result_type(bool, *map(as_numpy_type, tensors))
    if has_float and common.kind not in "fc":
        return "float64"
    if has_integer and common.kind == "b":
        return "int64"
    return like_numpy(common, "bfloat16" if "bfloat16" in tensors else "")


def common_type(operands: Iterable[Any]) -> str:
    """A number counts only by its kind, so `x * 0.5` keeps the type of a float tensor."""
    tensors, has_integer, has_float, has_extent = set(), False, False, False
    for x in operands:
        has_extent |= isinstance(x, Extent)
        if is_number(x):
            has_float |= isinstance(x, Value | float | np.floating)
            has_integer |= not isinstance(x, bool | np.bool_)
        else:
            tensors.add(str(x.dtype) if isinstance(x, Value) else np.asarray(x).dtype.name)
    common = _promoted(frozenset(tensors), has_integer, has_float)
    return "int64" if has_extent and common.endswith(("int8", "int16")) else common


def graph_of(operands: Iterable[Any]) -> Graph:
    return next(x.graph for x in operands if isinstance(x, Value))


def converted(graph: Graph, x: Any, dtype: str) -> Value:
    if isinstance(x, Value):
        return x.astype(dtype, copy=False)
    if not is_number(x):
        return graph.constant(x, dtype)
    number = x.item() if isinstance(x, np.generic) else x
    if not isinstance(number, Extent) and "float" not in dtype:
        number = bool(number) if dtype == "bool" else int(number)
    return Value(graph, graph._number_of(number, dtype))


def promoted(*operands: Any) -> list[Value]:
    graph, dtype = graph_of(operands), common_type(operands)
    return [converted(graph, x, dtype) for x in operands]


def axis_within(rank: int, axis: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise np.exceptions.AxisError(axis, rank)
    return operator.index(axis) % rank


def axes_within(rank: int, axes: Axes) -> list[int]:
    """None is all of them."""
    listed = range(rank) if axes is None else axes if isinstance(axes, Sequence) else [axes]
    return [axis_within(rank, axis) for axis in listed]


def is_one(extent: int | Extent) -> bool:
    """Whether that is known before the graph runs."""
    return isinstance(extent, int) and extent == 1


def view_of(
    base: Value,
    read: Callable[[Value], Value],
    write: Callable[[Value, Value], Value] | None,
    *,
    may_copy: bool = False,
) -> Value:
    view = Value(base.graph, read(base)._number)
    view._view = View(base, None if may_copy else read, None if may_copy else write, base._owner()._writes)
    return view
