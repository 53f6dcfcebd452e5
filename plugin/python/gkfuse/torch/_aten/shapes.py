"""Views, and operators that only move elements."""

from collections.abc import Sequence
from typing import Any

import torch

from gkfuse import Value, ops
from gkfuse.torch._aten.rules import (
    DynamicInteger,
    Operand,
    Result,
    axis_of,
    counting,
    replaced,
    require,
    require_static,
    reshaped,
    rule,
)
from gkfuse.torch._storage import Storage, is_dense, transposed


@rule("view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze")
def reshape(out: Result, x: Value, *_shape: Any) -> Any:
    return reshaped(x, out.shape)


@rule("alias detach expand")
def same(_out: Result, x: Value, *_shape: Any, implicit: bool = False) -> Value:
    return x


@rule("permute")
def permute(_out: Result, x: Value, dims: Sequence[int]) -> Any:
    return transposed(x, [axis_of(x, dim) for dim in dims])


@rule("t transpose.int")
def transpose(out: Result, x: Value, first: int = 0, second: int = -1) -> Any:
    a, b = axis_of(x, first), axis_of(x, second)
    return permute(out, x, [b if axis == a else a if axis == b else axis for axis in range(x.ndim)])


def _whole_storage(out: Result, sizes: Any, strides: Any, offset: Any) -> tuple[Storage, Storage]:
    """How the first operand and a view of it lie in memory, if the view shows each of its elements once."""
    base = out.node.all_input_nodes[0].meta["val"]
    numbers = [*sizes, *strides, offset or 0, *base.shape, base.storage_offset()]
    require(all(isinstance(number, int) for number in numbers), "its strides are dynamic")
    view = torch.empty_strided(sizes, strides, device="meta")
    # The place of a graph's input in its storage may change from call to call.
    starts_with_it = offset is None or (
        offset == base.storage_offset() == 0 and out.node.all_input_nodes[0].op != "placeholder"
    )
    is_whole = starts_with_it and is_dense(base) and is_dense(view) and view.numel() == base.numel()
    require(is_whole, "it shows only a part of its tensor")
    return Storage.of(base), Storage.of(view)


@rule("as_strided")
def restride(out: Result, x: Value, sizes: Any, strides: Any, offset: Any = None) -> Value:
    base, view = _whole_storage(out, sizes, strides, offset)
    return view.from_stored(reshaped(base.to_stored(x), view.stored(sizes)))


@rule("as_strided_scatter")
def replace_strided(out: Result, _x: Value, content: Value, sizes: Any, strides: Any, offset: Any = None) -> Value:
    base, view = _whole_storage(out, sizes, strides, offset)
    return base.from_stored(reshaped(view.to_stored(content), base.stored(out.shape)))


def _first_place(x: Value, axis: int, start: Any) -> Any:
    """Where a slice starts that is not empty."""
    length = x.extents[axis]
    if start is None or not (start.is_negative if isinstance(start, DynamicInteger) else start < 0):
        return start or 0
    # A dynamic length could be shorter than the slice. The kernels then refuse the call, and PyTorch runs it.
    return max(length + start, 0) if isinstance(length + start, int) else length + start


def _part(x: Value, axis: int, start: Any, shape: Sequence[Any], step: int = 1) -> Any:
    require_static(step)
    begin, strides = replaced([0] * x.ndim, axis, start), replaced([1] * x.ndim, axis, step)
    return ops.Subsample(x, begin=begin, strides=strides, shape=list(shape))


@rule("slice.Tensor")
def slice_(out: Result, x: Value, dim: int = 0, start: Any = None, _end: Any = None, step: int = 1) -> Any:
    axis = axis_of(x, dim)
    return _part(x, axis, _first_place(x, axis, start), out.shape, step)


@rule("select.int")
def select(out: Result, x: Value, dim: int, index: Any) -> Any:
    axis = axis_of(x, dim)
    return reshaped(_part(x, axis, _first_place(x, axis, index), replaced(x.extents, axis, 1)), out.shape)


@rule("split.Tensor split_with_sizes unsafe_split.Tensor")
def split(outs: list[Result], x: Value, _sizes: Any, dim: int = 0) -> list[Value]:
    axis = axis_of(x, dim)
    require(all(outs), "some of its parts are not used")
    return [
        _part(x, axis, sum(out.shape[axis] for out in outs[:place]), outs[place].shape) for place in range(len(outs))
    ]


@rule("unbind.int")
def unbind(outs: list[Result], x: Value, dim: int = 0) -> list[Value]:
    return [select(out, x, dim, place) for place, out in enumerate(outs)]


@rule("cat")
def concatenate(out: Result, parts: Sequence[Value], dim: int = 0) -> Any:
    return ops.Concat([out.exact(part) for part in parts], axis=dim)


@rule("slice_scatter")
def replace_slice(
    out: Result, x: Value, part: Value, dim: int = 0, start: Any = None, _end: Any = None, step: int = 1
) -> Any:
    axis = axis_of(x, dim)
    first, length = _first_place(x, axis, start), part.extents[axis]
    require_static(step)
    if step != 1:
        offsets = counting(out.graph, out.shape[axis]) - first
        is_named = (offsets >= 0) & (offsets % step == 0) & (offsets < length * step)
        taken = ops.GatherOrZero(out.exact(part), offsets // step, axis=axis)
        return ops.Select(reshaped(is_named, replaced([1] * x.ndim, axis, out.shape[axis])), taken, x)

    def kept(start: Any, count: Any) -> list[Value]:
        return [] if count == 0 else [_part(x, axis, start, replaced(out.shape, axis, count))]

    end = first + length
    return ops.Concat([*kept(0, first), out.exact(part), *kept(end, out.shape[axis] - end)], axis=axis)


@rule("select_scatter")
def replace_place(out: Result, x: Value, part: Value, dim: int, index: Any) -> Any:
    return replace_slice(out, x, reshaped(part, replaced(out.shape, axis_of(x, dim), 1)), dim, index)


@rule("constant_pad_nd")
def pad(out: Result, x: Value, widths: Sequence[Any], filler: Operand = 0) -> Any:
    require_static(*widths)
    return ops.PadV3(x, out.checked(filler), paddings=widths)


@rule("reflection_pad1d reflection_pad2d reflection_pad3d")
def reflect(_out: Result, x: Value, widths: Sequence[int]) -> Any:
    require(all(isinstance(width, int) and width >= 0 for width in widths), "it crops, or has a dynamic width")
    return ops.PadV3(x, paddings=widths, mode="reflect")


@rule("flip")
def flip(_out: Result, x: Value, dims: Sequence[int]) -> Any:
    return ops.ReverseV2(x, axis=dims) if dims and x.ndim else x


@rule("roll")
def roll(_out: Result, x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    require(dims and len({axis_of(x, dim) for dim in dims}) == len(dims), "it rolls the whole tensor, or an axis twice")
    require_static(*shifts)
    return ops.Roll(x, shifts=shifts, dims=dims)


@rule("repeat")
def repeat(out: Result, x: Value, counts: Sequence[Any]) -> Any:
    shape = [*[1] * (len(counts) - x.ndim), *x.extents]
    apart = reshaped(x, [extent for size in shape for extent in (1, size)])
    repeated = ops.BroadcastTo(apart, shape=[extent for pair in zip(counts, shape, strict=True) for extent in pair])
    return reshaped(repeated, out.shape)


@rule("tril")
def lower_triangle(_out: Result, x: Value, diagonal: int = 0) -> Any:
    require_static(diagonal)
    return ops.Tril(x, diagonal=diagonal)


@rule("triu")
def upper_triangle(_out: Result, x: Value, diagonal: int = 0) -> Any:
    require_static(diagonal)
    return ops.Triu(x, diagonal=diagonal)
