"""Reductions, scans, and the normalisations that are made of them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from gkfuse import Value, ops
from gkfuse.torch._aten.rules import (
    Result,
    axis_of,
    converted,
    is_float,
    require,
    require_static,
    reshaped,
    rule,
    widened,
)

Dims = int | Sequence[int] | None


def _axes(x: Value, dims: Dims) -> list[int]:
    """Without any, it is all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    return [axis_of(x, dim) for dim in listed] if x.ndim else []


def _reduction(op: str, *, widens: bool) -> Callable[..., Any]:
    def reduce(out: Result, x: Value, dims: Dims = None, keeps: bool = False, *, dtype: Any = None) -> Any:
        return getattr(ops, op)(out.wide(x) if widens else out.exact(x), axis=_axes(x, dims), keep_dims=keeps)

    return reduce


def _of_truths(op: str) -> Callable[..., Any]:
    def reduce(out: Result, x: Value, dims: Dims = None, keeps: bool = False) -> Any:
        truths = converted(out.graph, x, "bool")
        return truths if dims == [] else getattr(ops, op)(truths, axis=_axes(x, dims), keep_dims=keeps)

    return reduce


def _place_of(op: str) -> Callable[..., Any]:
    return lambda _out, x, dim=None, keeps=False: getattr(ops, op)(x, axis=_axes(x, dim), keep_dims=keeps)


def _with_place(value_op: str, place_op: str) -> Callable[..., Any]:
    def reduce(_outs: list[Result], x: Value, dim: int, keeps: bool = False) -> list[Value]:
        return [getattr(ops, op)(x, axis=_axes(x, dim), keep_dims=keeps) for op in (value_op, place_op)]

    return reduce


def _scan(op: str) -> Callable[..., Any]:
    return lambda out, x, dim, *, dtype=None: getattr(ops, op)(out.wide(x), axis=dim)


def _of_rows(op: str) -> Callable[..., Any]:
    return lambda out, x, dim, _widens: getattr(ops, op)(out.wide(x), axis=[dim])


rule("sum sum.dim_IntList")(_reduction("ReduceSum", widens=True))
rule("mean mean.dim")(_reduction("ReduceMean", widens=True))
rule("prod prod.dim_int")(_reduction("ReduceProd", widens=True))
rule("amax max")(_reduction("ReduceMax", widens=False))
rule("amin min")(_reduction("ReduceMin", widens=False))
rule("any any.dim any.dims")(_of_truths("ReduceAny"))
rule("all all.dim all.dims")(_of_truths("ReduceAll"))
rule("argmax")(_place_of("ReduceArgMax"))
rule("argmin")(_place_of("ReduceArgMin"))
rule("max.dim")(_with_place("ReduceMax", "ReduceArgMax"))
rule("min.dim")(_with_place("ReduceMin", "ReduceArgMin"))
rule("cumsum")(_scan("CumSum"))
rule("cumprod")(_scan("CumProd"))
rule("_softmax")(_of_rows("Softmax"))
rule("_log_softmax")(_of_rows("LogSoftmax"))


@rule("var_mean.correction")
def variance_and_mean(
    _outs: Any, x: Value, dims: Dims = None, *, correction: float | None = None, keepdim: bool = False
) -> list[Value]:
    require_static(correction)
    x, axes = widened(x), _axes(x, dims)
    mean = ops.ReduceMean(x, axis=axes, keep_dims=keepdim)
    if x.dtype == "float32":
        variance = ops.ReduceVariance(x, axis=axes, keep_dims=keepdim)
    else:
        deviations = x - ops.ReduceMean(x, axis=axes, keep_dims=True)
        variance = ops.ReduceMean(deviations * deviations, axis=axes, keep_dims=keepdim)
    if correction != 0:
        count = converted(x.graph, math.prod([x.extents[axis] for axis in axes]), x.dtype)
        variance = variance * (count / ops.Maximum(count - float(1 if correction is None else correction), 0.0))
    return [variance, mean]


@rule("var.correction")
def variance(out: Result, x: Value, dims: Dims = None, **settings: Any) -> Value:
    return variance_and_mean(out, x, dims, **settings)[0]


@rule("std.correction")
def deviation(out: Result, x: Value, dims: Dims = None, **settings: Any) -> Any:
    return ops.Sqrt(variance(out, x, dims, **settings))


@rule("linalg_vector_norm")
def norm(out: Result, x: Value, order: float = 2, dims: Dims = None, keeps: bool = False, *, dtype: Any = None) -> Any:
    require(order == 2 and is_float(x.dtype), "it is not the Euclidean norm")
    return ops.Sqrt(ops.ReduceSum(ops.Square(out.wide(x)), axis=_axes(x, dims), keep_dims=keeps))


@rule("native_layer_norm")
def layer_norm(
    _outs: Any, x: Value, shape: Sequence[Any], gain: Value | None, bias: Value | None, epsilon: float
) -> list[Value]:
    x, axes = widened(x), list(range(x.ndim - len(shape), x.ndim))
    mean = ops.ReduceMean(x, axis=axes, keep_dims=True)
    centred = x - mean
    scale = ops.Rsqrt(ops.ReduceMean(centred * centred, axis=axes, keep_dims=True) + float(epsilon))
    y = centred * scale if gain is None else centred * scale * converted(x.graph, gain, x.dtype)
    return [y if bias is None else y + converted(x.graph, bias, x.dtype), mean, scale]


_REDUCTIONS = ("none", "mean", "sum")


def _class_weights(x: Value, weights: Value | None) -> Any:
    require(x.ndim == 2, "it has no batch")
    return ops.BroadcastTo(converted(x.graph, 1, x.dtype), shape=[x.extents[1]]) if weights is None else weights


@rule("nll_loss_forward")
def likelihood_loss(
    _outs: Any, x: Value, labels: Value, weights: Value | None, reduction: int, ignored: int
) -> list[Value]:
    loss, total = ops.NLLLoss(
        x, labels, _class_weights(x, weights), reduction=_REDUCTIONS[reduction], ignore_index=ignored
    )
    return [loss, reshaped(total, []) if reduction else converted(x.graph, 0, x.dtype)]


@rule("nll_loss_backward")
def likelihood_loss_gradient(
    _out: Result, dy: Value, x: Value, labels: Value, weights: Value | None, reduction: int, ignored: int, total: Value
) -> Any:
    operands = (x, dy, labels, _class_weights(x, weights), total)
    return ops.NLLLossGrad(*operands, reduction=_REDUCTIONS[reduction], ignore_index=ignored)


def _by_pixel(x: Value) -> Value:
    """The scores of images, with a row for each pixel."""
    return x.transpose(0, 2, 3, 1).reshape(math.prod([x.extents[0], *x.extents[2:]]), x.extents[1])


@rule("nll_loss2d_forward")
def image_loss(outs: Any, x: Value, labels: Value, weights: Value | None, reduction: int, ignored: int) -> list[Value]:
    loss, total = likelihood_loss(outs, _by_pixel(x), labels.ravel(), weights, reduction, ignored)
    return [loss if reduction else loss.reshape(labels.extents), total]


@rule("nll_loss2d_backward")
def image_loss_gradient(out: Result, dy: Value, x: Value, labels: Value, *settings: Any) -> Value:
    dx = likelihood_loss_gradient(out, dy.ravel() if dy.ndim else dy, _by_pixel(x), labels.ravel(), *settings)
    return dx.reshape(*labels.extents, x.extents[1]).transpose(0, 3, 1, 2)
