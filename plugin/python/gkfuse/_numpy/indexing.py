"""Reading and assigning by numpy's indices."""

import itertools
import operator
from typing import Any

import numpy as np

from gkfuse import ops
from gkfuse._api import UnsupportedError
from gkfuse._extent import Extent
from gkfuse._numpy.operands import axis_within, converted, graph_of, implements, is_one, view_of
from gkfuse._numpy.shapes import expand_dims, moveaxis
from gkfuse._value import Value


def _is_array(item: object) -> bool:
    return isinstance(item, Value | np.ndarray)


def _listed(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _spelled_out(item: Any) -> list[Any]:
    """A mask that is known becomes the places that it names."""
    if isinstance(item, Value) and item.dtype == "bool":
        raise UnsupportedError("gkfuse: the shape of what a mask picks depends on its content; use numpy.where")
    if isinstance(item, bool | np.bool_):
        raise UnsupportedError("gkfuse: a Value takes no single truth as an index")
    if isinstance(item, list | tuple | range | np.ndarray):
        array = np.asarray(item, None if np.size(item) else int)
        return list(array.nonzero()) if array.dtype == bool else [array]
    return [item if item is None or item is ... or isinstance(item, Value | Extent | slice) else operator.index(item)]


def _items_of(x: Value, index: Any) -> list[Any]:
    """One for each axis, and a None for each new one."""
    items = [each for item in _listed(index) for each in _spelled_out(item)]
    dots = [place for place, item in enumerate(items) if item is ...]
    missing = x.ndim - sum(item is not None and item is not ... for item in items)
    if missing < 0 or len(dots) > 1:
        raise IndexError(f"gkfuse: too many indices for {x}")
    place = dots[0] if dots else len(items)
    items[place : place + 1] = [slice(None)] * missing
    for item, extent in zip((item for item in items if item is not None), x.extents, strict=True):
        if isinstance(item, int) and isinstance(extent, int) and not -extent <= item < extent:
            raise IndexError(f"gkfuse: index {item} is out of bounds for an axis of {extent}")
    return items


def _slice_settings(items: list[Any]) -> dict[str, Any]:
    """For StridedSlice, from an integer or a slice for each axis."""
    slices = [item if isinstance(item, slice) else slice(item, item + 1) for item in items]
    masks = {
        "begin_mask": [each.start is None for each in slices],
        "end_mask": [each.stop is None for each in slices],
        "shrink_axis_mask": [not isinstance(item, slice) for item in items],
    }
    return {name: sum(bit << axis for axis, bit in enumerate(bits)) for name, bits in masks.items()} | {
        "begin": [0 if each.start is None else each.start for each in slices],
        "end": [0 if each.stop is None else each.stop for each in slices],
        "strides": [1 if each.step is None else each.step for each in slices],
    }


def _sliced(x: Value, items: list[Any]) -> Value:
    old = [item for item in items if item is not None]
    kept = [item for item in items if item is None or isinstance(item, slice)]
    part = x if all(item == slice(None) for item in old) else ops.StridedSlice(x, **_slice_settings(old))
    return expand_dims(part, tuple(axis for axis, item in enumerate(kept) if item is None)) if None in kept else part


def _gathered(x: Value, items: list[Any], *, are_apart: bool) -> Value:
    axes = [axis for axis, item in enumerate(items) if item is not None and not isinstance(item, slice)]
    part = _sliced(x, [slice(None) if axis in axes else item for axis, item in enumerate(items)])
    if any(_is_array(items[axis]) and "int" not in str(items[axis].dtype) for axis in axes):
        raise IndexError("gkfuse: an array that is an index must hold integers")
    indices = [converted(x.graph, items[axis], "int64") for axis in axes]
    if len(axes) == 1:
        return ops.Gather(part, indices[0], axis=axes[0])
    places = [
        ops.Select(index < 0, index + part.extents[axis], index) for axis, index in zip(axes, indices, strict=True)
    ]
    shape = sum(places[1:], places[0]).extents
    rows = ops.Stack([ops.BroadcastTo(place, shape=shape) for place in places], axis=-1)
    taken = ops.GatherNd(moveaxis(part, axes, range(len(axes))), rows)
    # The indices' own axes stand where the indexed ones did if those are neighbours, and otherwise first.
    first = 0 if are_apart else axes[0]
    return moveaxis(taken, range(len(shape)), range(first, first + len(shape))).copy()


def _are_apart(index: Any) -> bool:
    """Whether anything stands between two of its integers or arrays, even dots for no axis."""
    is_basic = [item is None or item is ... or isinstance(item, slice) for item in _listed(index)]
    return sum(not basic for basic, _ in itertools.groupby(is_basic)) > 1


def _with_slice(x: Value, items: list[Any], content: Value) -> Value:
    old = [item for item in items if item is not None]
    part = ops.Reshape(ops.BroadcastTo(content, shape=_sliced(x, items).extents), shape=_sliced(x, old).extents)
    return part if all(item == slice(None) for item in old) else ops.StridedSliceUpdate(x, part, **_slice_settings(old))


@implements("getitem")
def getitem(x: Value, index: Any) -> Value:
    items = _items_of(x, index)
    if any(map(_is_array, items)):
        return _gathered(x, items, are_apart=_are_apart(index))
    part = view_of(x, lambda base: _sliced(base, items), lambda base, new: _with_slice(base, items, new))
    return part if part.ndim else part.copy()  # numpy gives a scalar.


@implements("setitem")
def setitem(x: Value, index: Any, content: Any) -> None:
    new = converted(x.graph, content, x.dtype)
    if _is_array(index) and index.dtype == "bool" and new.ndim == 0:
        mask = converted(x.graph, index, "bool")
        if mask.shape != x.shape[: mask.ndim]:
            raise IndexError(f"gkfuse: the mask {mask} does not fit {x}")
        return x._write(ops.Select(expand_dims(mask, tuple(range(mask.ndim, x.ndim))), new, x))
    items = _items_of(x, index)
    if any(map(_is_array, items)):
        raise UnsupportedError("gkfuse: a Value takes an assignment to slices, or one of a number under a mask")
    return x._write(_with_slice(x, items, new))


@implements("take")
def take(a: Any, indices: Any, axis: int | None = None) -> Value:
    x = a if isinstance(a, Value) else indices.graph.constant(a)
    indices = converted(x.graph, indices, "int64")
    return (
        x.ravel()[indices].copy() if axis is None else x[(*[slice(None)] * axis_within(x.ndim, axis), indices)].copy()
    )


@implements("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Value:
    graph = graph_of((arr, indices))
    x, places = (each if isinstance(each, Value) else graph.constant(each) for each in (arr, indices))
    along = axis_within(x.ndim, axis)
    shape = [
        b if place == along or is_one(a) else a
        for place, (a, b) in enumerate(zip(x.extents, places.extents, strict=True))
    ]
    table = ops.BroadcastTo(x, shape=[*shape[:along], x.extents[along], *shape[along + 1 :]])
    return ops.GatherD(table, ops.BroadcastTo(places, shape=shape), dim=along)
