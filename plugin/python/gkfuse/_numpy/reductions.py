"""numpy's reductions, scans and sorts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gkfuse import ops
from gkfuse._api import UnsupportedError
from gkfuse._numpy.operands import Axes, as_numpy_type, axes_within, axis_within, converted, implements, like_numpy
from gkfuse._value import Value


def _reduce(op: str, x: Value, axis: Axes, keepdims: bool) -> Value:
    return getattr(ops, op)(x, axis=axes_within(x.ndim, axis), keep_dims=keepdims, skip_mode=True)


def _widened_for(function: Callable[..., Any], x: Value, dtype: DTypeLike) -> Value:
    """In the type of the result of numpy's function, as int64 is that of a sum of int8."""
    return x.astype(dtype or like_numpy(function(np.ones(1, as_numpy_type(x.dtype))).dtype, x.dtype), copy=False)


def _arithmetic(op: str, function: Callable[..., Any]) -> Callable[..., Value]:
    def reduce(a: Value, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False) -> Value:
        return _reduce(op, _widened_for(function, a, dtype), axis, keepdims)

    return reduce


def _of_truths(op: str) -> Callable[..., Value]:
    return lambda a, axis=None, *, keepdims=False: _reduce(op, a.astype(bool, copy=False), axis, keepdims)


def _filled(a: Value, axis: Axes) -> Value:
    if any(isinstance(a.extents[each], int) and a.extents[each] == 0 for each in axes_within(a.ndim, axis)):
        raise ValueError(f"gkfuse: {a} has no greatest or least element along an empty axis")
    return a


def _extreme(op: str, of_truths: str) -> Callable[..., Value]:
    def reduce(a: Value, axis: Axes = None, *, keepdims: bool = False) -> Value:
        return _reduce(of_truths if a.dtype == "bool" else op, _filled(a, axis), axis, keepdims)

    return reduce


def _place_of(op: str) -> Callable[..., Value]:
    def reduce(a: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
        numbers = a.astype("uint8") if a.dtype == "bool" else a
        return getattr(ops, op)(_filled(numbers, axis), axis=axes_within(a.ndim, axis), keep_dims=keepdims)

    return reduce


def _along(a: Value, axis: int | None) -> tuple[Value, int]:
    return (a.ravel(), 0) if axis is None else (a, axis_within(a.ndim, axis))


def _scan(op: str) -> Callable[..., Value]:
    def scan(a: Value, axis: int | None = None, dtype: DTypeLike = None) -> Value:
        x, along = _along(_widened_for(np.sum, a, dtype), axis)
        return getattr(ops, op)(x, axis=along)

    return scan


def _sorting(result: int) -> Callable[..., Value]:
    """It is stable, whichever kind is asked for."""

    def sort(a: Value, axis: int | None = -1, kind: str | None = None) -> Value:
        x, along = _along(a, axis)
        return ops.Sort(x, axis=along)[result].astype((x.dtype, "int64")[result], copy=False)

    return sort


implements("sum")(_arithmetic("ReduceSum", np.sum))
implements("prod")(_arithmetic("ReduceProd", np.prod))
implements("mean")(_arithmetic("ReduceMean", np.mean))
implements("all")(_of_truths("ReduceAll"))
implements("any")(_of_truths("ReduceAny"))
implements("max amax")(_extreme("ReduceMax", "ReduceAny"))
implements("min amin")(_extreme("ReduceMin", "ReduceAll"))
implements("argmax")(_place_of("ReduceArgMax"))
implements("argmin")(_place_of("ReduceArgMin"))
implements("cumsum")(_scan("CumSum"))
implements("cumprod")(_scan("CumProd"))
implements("sort")(_sorting(0))
implements("argsort")(_sorting(1))


@implements("var")
def variance(a: Value, axis: Axes = None, dtype: DTypeLike = None, *, ddof: float = 0, keepdims: bool = False) -> Value:
    a = _widened_for(np.mean, a, dtype)
    x = a.astype(np.result_type(as_numpy_type(a.dtype), "float32"), copy=False)
    count = converted(x.graph, math.prod([x.extents[each] for each in axes_within(x.ndim, axis)]), x.dtype)
    squares = ops.Square(x - x.mean(axis, keepdims=True)).sum(axis, keepdims=keepdims)
    return (squares / ops.Maximum(count - ddof, 0)).astype(a.dtype, copy=False)


@implements("std")
def deviation(a: Value, *settings: Any, **named: Any) -> Value:
    return ops.Sqrt(variance(a, *settings, **named))


@implements("norm")
def norm(x: Value, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Value:
    sizes = abs(_widened_for(np.mean, x, None))
    is_vector = len(axes_within(x.ndim, axis)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return ops.Sqrt(ops.Square(sizes).sum(axis, keepdims=keepdims))
    if is_vector and ord in (1, math.inf):
        return (sizes.sum if ord == 1 else sizes.max)(axis, keepdims=keepdims)
    raise UnsupportedError(f"gkfuse: a Value has no norm of the order {ord}")
