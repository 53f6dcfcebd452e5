"""numpy's ufuncs, and the other functions of each element by itself."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gkfuse import ops
from gkfuse._numpy.operands import (
    as_numpy_type,
    common_type,
    converted,
    graph_of,
    implements,
    is_number,
    like_numpy,
)
from gkfuse._value import FUNCTIONS, Value, type_name

_PAIRS = """
    absolute:Abs add:Add arccos:ACos arcsin:Asin arctan:Atan arctan2:Atan2 bitwise_and:BitwiseAnd bitwise_or:BitwiseOr
    bitwise_xor:BitwiseXor ceil:Ceil cos:Cos cosh:Cosh divide:RealDiv equal:Equal exp:Exp expm1:Expm1 fabs:Abs
    floor:Floor floor_divide:FloorDivide greater:Greater greater_equal:GreaterEqual isfinite:IsFinite isinf:IsInf
    isnan:IsNan left_shift:LeftShift less:Less less_equal:LessEqual log:Log log1p:Log1p maximum:Maximum minimum:Minimum
    multiply:Mul negative:Neg not_equal:NotEqual positive:Identity power:Pow reciprocal:Reciprocal remainder:Remainder
    right_shift:RightShift rint:Round sin:Sin sinh:Sinh sqrt:Sqrt square:Square subtract:Sub tan:Tan tanh:Tanh
    trunc:Trunc
"""
_ON_TRUTHS = {
    **dict.fromkeys(("add", "bitwise_or", "logical_or", "maximum"), "LogicalOr"),
    **dict.fromkeys(("multiply", "bitwise_and", "logical_and", "minimum"), "LogicalAnd"),
    **dict.fromkeys(("bitwise_xor", "logical_xor"), "NotEqual"),
    **dict.fromkeys(("invert", "logical_not"), "LogicalNot"),
    "absolute": "Identity",
}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
# Operators that take only floats, and give an integer back as it is.
_ROUNDINGS = ("ceil", "floor", "trunc")


def _logarithm(base: int) -> Callable[[Value], Value]:
    """In float64, so that a power of the base gives an integer."""
    return lambda x: (ops.Log(x.astype("float64")) / math.log(base)).astype(x.dtype)


def _log_of_sum(a: Value, b: Value) -> Value:
    return ops.Select(a == b, a + math.log(2), ops.Maximum(a, b) + ops.Log1p(ops.Exp(-abs(a - b))))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "exp2": lambda x: 2**x,
    "invert": lambda x: -x - 1,
    "log2": _logarithm(2),
    "log10": _logarithm(10),
    "logaddexp": _log_of_sum,
    "sign": lambda x: ops.Select(ops.IsNan(x), x, ops.Sign(x)),
}


@functools.cache
def _loop_type(ufunc: Any, common: str) -> str:
    """The type in which numpy computes it. Its TypeError is what a user should see."""
    if ufunc.__name__.startswith("logical"):
        return "bool"
    return like_numpy(ufunc.resolve_dtypes((as_numpy_type(common),) * ufunc.nin + (None,))[0], common)


def _fits(x: Any, dtype: str) -> bool:
    return not isinstance(x, int) or np.iinfo(dtype).min <= x <= np.iinfo(dtype).max


def _ufunc(name: str, op: str | None, *, typed_like: str = "") -> Callable[..., Value]:
    def apply(*operands: Any) -> Value:
        graph, dtype = graph_of(operands), _loop_type(getattr(np, typed_like or name), common_type(operands))
        if name in _COMPARISONS and "int" in dtype and not all(_fits(x, dtype) for x in operands):
            dtype = "int64"
        chosen = _ON_TRUTHS.get(name, op) if dtype == "bool" else op
        if name in _ROUNDINGS and "float" not in dtype:
            chosen = "Identity"
        values = [converted(graph, x, dtype) for x in operands]
        result = getattr(ops, chosen)(*values) if chosen else _FORMULAS[name](*values)
        result.is_number = all(map(is_number, operands))
        if result.is_number and result.dtype != "float64":
            raise TypeError(f"gkfuse: {name} needs to know a float, which is not known until the graph runs")
        return result

    return apply


_OPERATORS = dict(pair.split(":") for pair in _PAIRS.split())
for name in {*_OPERATORS, *_ON_TRUTHS, *_FORMULAS}:
    implements(name)(_ufunc(name, _OPERATORS.get(name)))
# These are SciPy's.
for name, op in {"erf": "Erf", "erfc": "Erfc", "expit": "Sigmoid"}.items():
    implements(name)(_ufunc(name, op, typed_like="exp"))


@implements("pow_sign")
def power(base: Any, exponent: Any) -> Any:
    """Unlike numpy.power, `x ** 0.5` is a root, and so NaN for -inf."""
    is_root = type(exponent) is float and exponent == 0.5 and "float" in base.dtype
    return np.sqrt(base) if is_root else FUNCTIONS["power"](base, exponent)


@implements("where")
def where(condition: Any, x: Any, y: Any) -> Value:
    graph, dtype = graph_of((condition, x, y)), common_type((x, y))
    return ops.Select(converted(graph, condition, "bool"), converted(graph, x, dtype), converted(graph, y, dtype))


@implements("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Value:
    for bound, limit in ((a_min if min is None else min, np.maximum), (a_max if max is None else max, np.minimum)):
        a = a if bound is None else limit(a, bound)
    return a


@implements("round around round_")
def round_to(a: Value, decimals: int = 0) -> Value:
    if "float" not in a.dtype and decimals >= 0:
        return a.copy()
    scale = 10.0 ** abs(decimals)
    return (ops.Round(a * scale) / scale if decimals >= 0 else ops.Round(a / scale) * scale).astype(a.dtype)


@implements("copy")
def copy(a: Value) -> Value:
    return ops.Identity(a)


@implements("astype")
def astype(x: Value, dtype: DTypeLike, *, copy: bool = True) -> Value:
    return x.astype(dtype, copy=copy)


@implements("full_like")
def full_like(a: Value, fill_value: Any, dtype: DTypeLike = None, *, shape: Any = None) -> Value:
    filler = converted(a.graph, fill_value, type_name(dtype or a.dtype))
    return ops.BroadcastTo(filler, shape=a.extents if shape is None else shape)


@implements("zeros_like empty_like")
def zeros_like(a: Value, dtype: DTypeLike = None, *, shape: Any = None) -> Value:
    return full_like(a, 0, dtype, shape=shape)


@implements("ones_like")
def ones_like(a: Value, dtype: DTypeLike = None, *, shape: Any = None) -> Value:
    return full_like(a, 1, dtype, shape=shape)
