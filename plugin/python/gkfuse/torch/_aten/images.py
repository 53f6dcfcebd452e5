"""Convolutions and pooling, with their gradients."""

from collections.abc import Sequence
from typing import Any

from torch import fx

from gkfuse import Value, ops
from gkfuse.torch._aten.half_precision import require_no_faster_library
from gkfuse.torch._aten.rules import Result, is_float, require, reshaped, rule, widened
from gkfuse.torch._nodes import example_of

Ints = Sequence[int]


def _for_each(items: Ints, rank: int) -> list[int]:
    require(all(isinstance(item, int) for item in items), "its window is dynamic")
    return list(items) * rank if len(items) == 1 else list(items)


def _both_ends(padding: Ints) -> list[int]:
    return [width for width in padding for _ in range(2)]


def _require_plain_image(x: Value, rank: int) -> None:
    require(is_float(x.dtype) and x.dtype != "float64", "PyTorch is faster on images of this type")
    require(x.ndim == rank + 2, "it has no batch")
    require(rank == 1 or all(isinstance(size, int) for size in x.shape[1:]), "PyTorch is faster on a dynamic image")


class _Convolution:
    """A convolution along one axis is one of images with a single row."""

    def __init__(self, x: Value, stride: Ints, padding: Ints, dilation: Ints, groups: int) -> None:
        self.rank = x.ndim - 2
        _require_plain_image(x, self.rank)
        row = int(self.rank == 1)
        self.settings = {
            "stride": [1] * row + _for_each(stride, self.rank),
            "dilation": [1] * row + _for_each(dilation, self.rank),
            "pad_list": _both_ends([0] * row + _for_each(padding, self.rank)),
            "groups": groups,
        }

    def _shape(self, shape: Sequence[Any]) -> list[Any]:
        return [*shape[:2], 1, shape[2]] if self.rank == 1 else list(shape)

    def _apply(self, op: str, operands: list[Value], shape: Sequence[Any], **sizes: Any) -> Any:
        images = [widened(reshaped(x, self._shape(x.extents)) if self.rank == 1 else x) for x in operands]
        # The gradients of volumes take their operands the other way round.
        name, images = (f"Conv3D{op}", images[::-1] if op else images) if self.rank == 3 else (f"Conv2D{op}", images)
        result = getattr(ops, name)(*images, **self.settings, **sizes)
        return reshaped(result, shape) if self.rank == 1 else result

    def forward(self, x: Value, weight: Value, shape: Sequence[Any]) -> Any:
        return self._apply("", [x, weight], shape)

    def to_image(self, dy: Value, weight: Value, shape: Sequence[Any]) -> Any:
        require(all(isinstance(size, int) for size in shape[1:]), "it adds into a tensor of a dynamic size")
        batch = shape[0] if isinstance(shape[0], int) else -1
        return self._apply("BackpropInput", [dy, weight], shape, input_size=self._shape([batch, *shape[1:]]))

    def to_filters(self, dy: Value, x: Value, shape: Sequence[Any]) -> Any:
        return self._apply("BackpropFilter", [dy, x], shape, filter_size=self._shape(shape))


def _require_faster(y: fx.Node, weight: fx.Node, groups: int) -> None:
    """Each group is a product of the result's places by its filters."""
    (batch, _, *places), filters = example_of(y).shape, example_of(weight)
    require_no_faster_library(filters.dtype, [batch, *places], [filters.shape[0] // groups], filters.shape[1:])


@rule("convolution")
def convolution(out: Result, x: Value, weight: Value, bias: Value | None, *settings: Any) -> Any:
    stride, padding, dilation, is_transposed, _output_padding, groups = settings
    require(not is_transposed or out.dtype == "float32", "PyTorch rounds its sums after each tap")
    _require_faster(out.node, out.node.args[1], groups)
    window = _Convolution(x, stride, padding, dilation, groups)
    y = (window.to_image if is_transposed else window.forward)(x, weight, out.shape)
    return y if bias is None else y + reshaped(out.wide(bias), [out.shape[1], *[1] * window.rank])


@rule("convolution_backward")
def convolution_gradients(outs: list[Result | None], dy: Value, x: Value, weight: Value, *settings: Any) -> list[Any]:
    _bias_shape, stride, padding, dilation, is_transposed, _output_padding, groups, _wanted = settings
    window = _Convolution(x, stride, padding, dilation, groups)
    dx, dweight, dbias = outs
    operands = next(out.node.args for out in outs if out)
    _require_faster(operands[0], operands[2], groups)
    return [
        dx and (window.forward if is_transposed else window.to_image)(dy, weight, dx.shape),
        dweight and window.to_filters(*((x, dy) if is_transposed else (dy, x)), dweight.shape),
        dbias and ops.ReduceSum(widened(dy), axis=[0, *range(2, dy.ndim)]),
    ]


def _pooling(x: Value, size: Ints, stride: Ints, padding: Ints) -> dict[str, Any]:
    _require_plain_image(x, 2)
    return {
        "kernel_size": _for_each(size, 2),
        "strides": _for_each(stride or size, 2),
        "pad_list": _both_ends(_for_each(padding, 2)),
    }


@rule("max_pool2d_with_indices")
def max_pool(
    outs: list[Result | None],
    x: Value,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    rounds_up: bool = False,
) -> list[Any]:
    require(set(dilation) == {1}, "its window is dilated")
    window = _pooling(x, size, stride, padding)
    greatest = ops.MaxPool(x, **window, ceil_mode=rounds_up)
    pads = window.pop("pad_list")[::2]
    return [
        greatest,
        outs[1] and ops.MaxPoolWithArgmaxV2(x, **window, pads=pads, ceil_mode=rounds_up, last_nan=True)[1],
    ]


@rule("max_pool2d_with_indices_backward")
def max_pool_gradient(_out: Result, dy: Value, x: Value, *settings: Any) -> Any:
    """It finds the maxima again, which is faster than following their places."""
    size, stride, padding, dilation, rounds_up, _places = settings
    require(set(dilation) == {1}, "its window is dilated")
    return ops.MaxPoolGrad(x, dy, dy, **_pooling(x, size, stride, padding), ceil_mode=rounds_up, last_nan=True)


def _averaging(
    x: Value,
    size: Ints,
    stride: Ints = (),
    padding: Ints = (0,),
    rounds_up: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> dict[str, Any]:
    """Only the operator for volumes has all these settings."""
    window = _pooling(x, size, stride, padding)
    volume = {name: ([0, 0] if name == "pad_list" else [1]) + items for name, items in window.items()}
    return volume | {"ceil_mode": rounds_up, "count_include_pad": counts_padding, "divisor_override": divisor}


def _volume(shape: Sequence[Any]) -> list[Any]:
    return [*shape[:2], 1, *shape[2:]]


@rule("avg_pool2d")
def average_pool(out: Result, x: Value, *settings: Any) -> Any:
    window = _averaging(x, *settings)
    return reshaped(ops.AvgPool3D(reshaped(x, _volume(x.extents)), **window), out.shape)


@rule("avg_pool2d_backward")
def average_pool_gradient(out: Result, dy: Value, x: Value, *settings: Any) -> Any:
    window = _averaging(x, *settings)
    return reshaped(ops.AvgPool3DGrad(reshaped(dy, _volume(dy.extents)), **window, shape=_volume(out.shape)), out.shape)


@rule("_adaptive_avg_pool2d")
def adaptive_pool(_out: Result, x: Value, size: Ints) -> Any:
    _require_plain_image(x, 2)
    return ops.AdaptiveAvgPool2D(x, output_size=_for_each(size, 2))


@rule("_adaptive_avg_pool2d_backward")
def adaptive_pool_gradient(out: Result, dy: Value, x: Value) -> Any:
    _require_plain_image(x, 2)
    return ops.AdaptiveAvgPool2DGrad(dy, shape=out.shape)
