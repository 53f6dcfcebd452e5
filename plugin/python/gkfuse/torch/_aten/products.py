"""Matrix products and attention."""

import math
from typing import Any

from gkfuse import Value, ops
from gkfuse.torch._aten.half_precision import require_no_faster_library
from gkfuse.torch._aten.rules import Operand, Result, is_float, require, rule
from gkfuse.torch._decompositions import attention_backward  # noqa: F401  It defines the operator.
from gkfuse.torch._nodes import example_of


def _contract(out: Result, a: Value, b: Value) -> Any:
    require(is_float(a.dtype) and a.dtype != "float64", "PyTorch multiplies matrices of this type faster")
    left, right = map(example_of, out.node.args[-2:])
    require_no_faster_library(left.dtype, left.shape[-2:-1], right.shape[-1:], left.shape[-1:])
    return ops.Contract(a, b)


@rule("mm bmm")
def multiply(out: Result, a: Value, b: Value) -> Any:
    return _contract(out, a, b)


@rule("addmm baddbmm")
def multiply_and_add(out: Result, x: Value, a: Value, b: Value, *, beta: Operand = 1, alpha: Operand = 1) -> Any:
    require(
        isinstance(alpha, int | float) and isinstance(beta, int | float) and alpha != 0, "a factor is dynamic, or 0"
    )
    product = _contract(out, a, b) if alpha == 1 else _contract(out, a, b) * out.factor(alpha)
    # A factor of 0 also hides a NaN.
    return product if beta == 0 else product + (out.wide(x) if beta == 1 else out.wide(x) * out.factor(beta))


def _attend(op: str, leading: list[Value], mask: Value | None, is_causal: bool, scale: float | None) -> Any:
    require(leading[0].dtype != "float64", "PyTorch multiplies matrices of this type faster")
    require(scale is None or (isinstance(scale, float) and scale != 0), "its scale is dynamic, or 0")
    return getattr(ops, op)(*leading, mask, is_causal=is_causal, scale=scale)


def _without_blind_rows(mask: Value, is_causal: bool) -> tuple[Value, Value]:
    """PyTorch gives 0 for a query that may see no key. Gives which those are, and a mask that lets them see all."""
    require(not is_causal, "it has a causal mask and another")
    is_blind = ops.ReduceAll(mask == -math.inf, axis=[-1], keep_dims=True)
    return is_blind, ops.Select(is_blind, 0.0, mask)


@rule("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    _outs: Any,
    q: Value,
    k: Value,
    v: Value,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> list[Value | None]:
    require(dropout == 0, "it draws random numbers")
    if attn_mask is None:
        return [_attend("Attention", [q, k, v], None, is_causal, scale), None]
    is_blind, mask = _without_blind_rows(attn_mask, is_causal)
    return [ops.Select(is_blind, 0.0, _attend("Attention", [q, k, v], mask, is_causal, scale)), None]


@rule("gkfuse::attention_backward")
def attention_gradients(
    _outs: Any, dy: Value, q: Value, k: Value, v: Value, mask: Value | None, is_causal: bool, scale: float | None
) -> Any:
    if mask is not None:
        is_blind, mask = _without_blind_rows(mask, is_causal)
        dy = ops.Select(is_blind, 0.0, dy)
    return _attend("AttentionGrad", [dy, q, k, v], mask, is_causal, scale)
