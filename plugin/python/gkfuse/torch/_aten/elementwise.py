"""Operators on each element by itself, and those that fill a tensor."""

import math
from collections.abc import Callable
from typing import Any

import torch

from gkfuse import Extent, Value, ops
from gkfuse.torch._aten.rules import Operand, Result, converted, counting, dtype_name, is_float, require, rule

# Arguments that the result's type and strides already answer for.
_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "non_blocking", "memory_format"}

_FUNCTIONS = {
    "abs": "Abs",
    "acos": "ACos",
    "asin": "Asin",
    "atan": "Atan",
    "atan2": "Atan2",
    "ceil": "Ceil",
    "cos": "Cos",
    "cosh": "Cosh",
    "erf": "Erf",
    "erfc": "Erfc",
    "exp": "Exp",
    "expm1": "Expm1",
    "floor": "Floor",
    "log": "Log",
    "log1p": "Log1p",
    "logical_and": "LogicalAnd",
    "logical_not": "LogicalNot",
    "logical_or": "LogicalOr",
    "logical_xor": "NotEqual",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "neg": "Neg",
    "reciprocal": "Reciprocal",
    "relu": "ReLU",
    "round": "Round",
    "rsqrt": "Rsqrt",
    "sigmoid": "Sigmoid",
    "silu": "SiLU",
    "sin": "Sin",
    "sinh": "Sinh",
    "sqrt": "Sqrt",
    "tan": "Tan",
    "tanh": "Tanh",
    "trunc": "Trunc",
}
_COMPARISONS = {"eq": "Equal", "ne": "NotEqual", "lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual"}
_OF_TRUTHS = {"and": "LogicalAnd", "or": "LogicalOr", "xor": "NotEqual"}


def _function(op: str) -> Callable[..., Any]:
    return lambda out, *operands: getattr(ops, op)(*map(out.wide, operands))


def _common_type(a: Value, b: Operand) -> str:
    def stand_in(x: Operand) -> Any:
        if isinstance(x, Value):
            return torch.empty([1] * min(x.ndim, 1), dtype=getattr(torch, x.dtype), device="meta")
        return 0 if isinstance(x, Extent) else x

    return dtype_name(torch.result_type(stand_in(a), stand_in(b)))


def _comparison(op: str) -> Callable[..., Any]:
    def compare(out: Result, a: Value, b: Operand) -> Any:
        dtype = _common_type(a, b)
        return getattr(ops, op)(converted(out.graph, a, dtype), converted(out.graph, b, dtype))

    return compare


def _bitwise(op: str, for_truths: str) -> Callable[..., Any]:
    return lambda out, a, b: getattr(ops, for_truths if out.dtype == "bool" else op)(out.exact(a), out.exact(b))


for name, op in _FUNCTIONS.items():
    rule(name)(_function(op))
for name, op in _COMPARISONS.items():
    rule(f"{name}.Tensor {name}.Scalar")(_comparison(op))
for name, op in _OF_TRUTHS.items():
    rule(f"bitwise_{name}.Tensor bitwise_{name}.Scalar")(_bitwise(f"Bitwise{name.title()}", op))
for side, method in (("left", "__lshift__"), ("right", "__rshift__")):
    overloads = f"bitwise_{side}_shift.Tensor bitwise_{side}_shift.Tensor_Scalar {method}.Tensor {method}.Scalar"
    rule(overloads)(_function(f"{side.title()}Shift"))


@rule("bitwise_not")
def invert(out: Result, x: Value) -> Value:
    return ~x if out.dtype == "bool" else -x - 1


def _scaled(out: Result, x: Operand, alpha: Operand) -> Value:
    return out.wide(x) if isinstance(alpha, int | float) and alpha == 1 else out.wide(x) * out.wide(alpha)


@rule("add.Tensor add.Scalar")
def add(out: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Value:
    return out.wide(a) | out.wide(b) & out.wide(alpha) if out.dtype == "bool" else out.wide(a) + _scaled(out, b, alpha)


@rule("sub.Tensor sub.Scalar")
def subtract(out: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Value:
    return out.wide(a) - _scaled(out, b, alpha)


@rule("rsub.Tensor rsub.Scalar")
def subtract_from(out: Result, a: Operand, b: Operand, alpha: Operand = 1) -> Value:
    return subtract(out, b, a, alpha)


@rule("mul.Tensor mul.Scalar")
def multiply(out: Result, a: Operand, b: Operand) -> Value:
    return out.wide(a) & out.wide(b) if out.dtype == "bool" else out.wide(a) * out.factor(b)


@rule("prims::fma")
def multiply_and_add(out: Result, a: Operand, b: Operand, c: Operand) -> Value:
    return out.factor(a) * out.factor(b) + out.wide(c)


def _require_known_divisor(out: Result, divisor: Operand) -> None:
    """PyTorch raises an error where an integer is divided by 0."""
    require(is_float(out.dtype) or (isinstance(divisor, int) and divisor != 0), "its integer divisor could be 0")


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor true_divide.Scalar")
def divide(out: Result, a: Operand, b: Operand, *, rounding_mode: str | None = None) -> Any:
    require(rounding_mode is None or not is_float(out.dtype), "it rounds a quotient of floats")
    _require_known_divisor(out, b)
    return (ops.FloorDiv if rounding_mode == "floor" else ops.RealDiv)(out.wide(a), out.factor(b))


@rule("floor_divide floor_divide.Scalar")
def floor_divide(out: Result, a: Operand, b: Operand) -> Any:
    return divide(out, a, b, rounding_mode="floor")


@rule("remainder.Tensor remainder.Scalar")
def remainder(out: Result, a: Operand, b: Operand) -> Any:
    _require_known_divisor(out, b)
    return ops.FloorMod(out.exact(a), out.exact(b))


@rule("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def power(out: Result, base: Operand, exponent: Operand) -> Any:
    is_known = isinstance(exponent, int | float)
    require(is_float(out.dtype) or (is_known and exponent >= 0), "its integer exponent could be negative")  # type: ignore[operator]
    # Unlike a power, these give NaN for -inf.
    if is_known and exponent in (0.5, -0.5):
        return (ops.Sqrt if exponent == 0.5 else ops.Rsqrt)(out.wide(base))
    return out.wide(base) ** out.wide(exponent)


@rule("log2")
def log2(out: Result, x: Value) -> Any:
    require(out.dtype != "float64", "gkfuse could miss the exact logarithm of a power of 2")
    return ops.Log(converted(out.graph, x, "float64")) / math.log(2)


@rule("sign sgn")
def sign(out: Result, x: Value) -> Value:
    return out.wide(x > 0) - out.wide(x < 0)


@rule("isnan")
def is_nan(_out: Result, x: Value) -> Any:
    return ops.IsNan(x)


@rule("isinf")
def is_infinite(_out: Result, x: Value) -> Any:
    return ops.IsInf(x)


@rule("gelu")
def gelu(out: Result, x: Value, *, approximate: str = "none") -> Any:
    return ops.GeluExt(out.wide(x), approximate=approximate)


@rule("clamp clamp.Tensor clamp_min clamp_min.Tensor")
def clamp(out: Result, x: Value, least: Operand | None = None, most: Operand | None = None) -> Any:
    above = out.exact(x) if least is None else ops.Maximum(out.exact(x), out.checked(least))
    return above if most is None else ops.Minimum(above, out.checked(most))


@rule("clamp_max clamp_max.Tensor")
def clamp_above(out: Result, x: Value, most: Operand) -> Any:
    return clamp(out, x, None, most)


@rule("where.self")
def where(out: Result, condition: Value, yes: Operand, no: Operand) -> Any:
    return ops.Select(converted(out.graph, condition, "bool"), out.exact(yes), out.exact(no))


@rule("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(out: Result, x: Value, mask: Value, filler: Operand) -> Any:
    return where(out, mask, out.checked(filler), x)


@rule("_to_copy clone prims::convert_element_type lift_fresh_copy")
def convert(out: Result, x: Operand, *_dtype: torch.dtype, **placement: Any) -> Value:
    require(placement.keys() <= _PLACEMENT and not placement.get("pin_memory"), "it asks for special memory")
    return out.exact(x)


@rule("copy copy_")
def copy(out: Result, _target: Value, source: Operand, _non_blocking: bool = False) -> Value:
    return out.exact(source)


@rule("scalar_tensor")
def scalar(out: Result, number: Operand, **placement: Any) -> Value:
    return convert(out, number, **placement)


@rule("full full_like new_full fill.Scalar fill.Tensor")
def full(out: Result, *arguments: Any, **placement: Any) -> Value:
    return convert(out, out.checked(arguments[-1]), **placement)


@rule("zero zeros zeros_like new_zeros")
def zeros(out: Result, *_shape: Any, **placement: Any) -> Value:
    return convert(out, 0, **placement)


@rule("ones ones_like new_ones")
def ones(out: Result, *_shape: Any, **placement: Any) -> Value:
    return convert(out, 1, **placement)


@rule("arange.start arange.start_step")
def count_from(out: Result, start: Operand, _end: Operand, step: Operand = 1, **placement: Any) -> Value:
    exact = "float64" if isinstance(start, float) or isinstance(step, float) else "int64"
    require(exact == "int64" or is_float(out.dtype), "it counts integers in fractions")
    first, stride, places = (converted(out.graph, x, exact) for x in (start, step, counting(out.graph, out.shape[0])))
    return convert(out, first + stride * places, **placement)


@rule("arange")
def count(out: Result, end: Operand, **placement: Any) -> Value:
    return count_from(out, 0, end, **placement)
