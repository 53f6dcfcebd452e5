"""numpy's functions that only move elements."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkfuse import ops
from gkfuse._api import UnsupportedError
from gkfuse._numpy.operands import Axes, axes_within, axis_within, converted, implements, is_one, promoted, view_of
from gkfuse._value import Value

_PADDINGS = {"constant": "constant", "edge": "edge", "reflect": "reflect", "symmetric": "symmetric", "wrap": "circular"}

implements("shape")(lambda a: a.shape)
implements("ndim")(lambda a: a.ndim)
implements("size")(lambda a, axis=None: a.size if axis is None else a.extents[axis])


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Sequence | np.ndarray) else [items]


def _reshaped(a: Value, shape: Sequence[Any], *, may_copy: bool) -> Value:
    return view_of(
        a, lambda x: ops.Reshape(x, shape=shape), lambda x, new: ops.Reshape(new, shape=x.extents), may_copy=may_copy
    )


@implements("reshape")
def reshape(a: Value, shape: Any = None, *, newshape: Any = None) -> Value:
    return _reshaped(a, _listed(newshape if shape is None else shape), may_copy=a.ndim > 1)


@implements("ravel")
def ravel(a: Value) -> Value:
    return reshape(a, a.size)


@implements("transpose")
def transpose(a: Value, axes: Sequence[int] | None = None) -> Value:
    order = axes_within(a.ndim, axes)[:: -1 if axes is None else 1]
    return view_of(
        a, lambda x: ops.Transpose(x, perm=order), lambda _x, new: ops.Transpose(new, perm=np.argsort(order))
    )


@implements("swapaxes")
def swapaxes(a: Value, axis1: int, axis2: int) -> Value:
    first, second = axes_within(a.ndim, (axis1, axis2))
    return transpose(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


@implements("moveaxis")
def moveaxis(a: Value, source: Axes, destination: Axes) -> Value:
    moved = dict(zip(axes_within(a.ndim, destination), axes_within(a.ndim, source), strict=True))
    others = (axis for axis in range(a.ndim) if axis not in moved.values())
    return transpose(a, [moved[place] if place in moved else next(others) for place in range(a.ndim)])


@implements("expand_dims")
def expand_dims(a: Value, axis: int | Sequence[int]) -> Value:
    rank, extents = a.ndim + len(_listed(axis)), iter(a.extents)
    added = axes_within(rank, axis)
    return _reshaped(a, [1 if place in added else next(extents) for place in range(rank)], may_copy=False)


@implements("squeeze")
def squeeze(a: Value, axis: Axes = None) -> Value:
    dropped = [each for each in axes_within(a.ndim, axis) if axis is not None or a.extents[each] == 1]
    return _reshaped(a, [extent for place, extent in enumerate(a.extents) if place not in dropped], may_copy=False)


@implements("broadcast_to")
def broadcast_to(array: Value, shape: Any) -> Value:
    return view_of(array, lambda x: ops.BroadcastTo(x, shape=_listed(shape)), None)


@implements("concatenate")
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Value:
    parts = promoted(*arrays)
    return ops.Concat([x.ravel() for x in parts]) if axis is None else ops.Concat(parts, axis=axis)


@implements("stack")
def stack(arrays: Sequence[Any], axis: int = 0) -> Value:
    return ops.Stack(promoted(*arrays), axis=axis)


def _at_least(rank: int, x: Value) -> Value:
    return expand_dims(x, tuple(range(rank - x.ndim)))


@implements("hstack")
def hstack(tup: Sequence[Any]) -> Value:
    parts = [_at_least(1, x) for x in promoted(*tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1))


@implements("vstack")
def vstack(tup: Sequence[Any]) -> Value:
    return concatenate([_at_least(2, x) for x in promoted(*tup)])


@implements("split")
def split(ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    before = (slice(None),) * axis_within(ary.ndim, axis)
    if isinstance(indices_or_sections, int | np.integer):
        length, rest = divmod(ary.shape[axis], int(indices_or_sections))
        if rest:
            raise ValueError(f"gkfuse: {ary} does not split into {indices_or_sections} equal parts along axis {axis}")
        indices_or_sections = [length * part for part in range(1, indices_or_sections)]
    return [ary[(*before, slice(*bounds))] for bounds in itertools.pairwise([None, *indices_or_sections, None])]


def _repeated(a: Value, outer: Sequence[Any], inner: Sequence[Any]) -> Value:
    """Along each axis it repeats the whole `outer` times, and each element `inner` times."""
    counts = list(zip(outer, a.extents, inner, strict=True))
    factors = [(extent, place == 1) for each in counts for place, extent in enumerate(each) if not is_one(extent)]
    apart = ops.Reshape(a, shape=[extent if is_own else 1 for extent, is_own in factors])
    whole = ops.BroadcastTo(apart, shape=[extent for extent, _ in factors])
    return ops.Reshape(whole, shape=[copies * extent * each for copies, extent, each in counts])


@implements("tile")
def tile(A: Value, reps: Any) -> Value:
    x = _at_least(len(_listed(reps)), A)
    return _repeated(x, ([1] * x.ndim + _listed(reps))[len(_listed(reps)) :], [1] * x.ndim)


@implements("repeat")
def repeat(a: Value, repeats: Any, axis: int | None = None) -> Value:
    x, along = (a.ravel(), 0) if axis is None else (a, axis_within(a.ndim, axis))
    if isinstance(repeats, Sequence | np.ndarray):
        return ops.Gather(x, np.arange(x.shape[along]).repeat(repeats), axis=along)
    return _repeated(x, [1] * x.ndim, [repeats if each == along else 1 for each in range(x.ndim)])


@implements("flip")
def flip(m: Value, axis: Axes = None) -> Value:
    flipped = axes_within(m.ndim, axis)
    return m[tuple(slice(None, None, -1 if each in flipped else None) for each in range(m.ndim))]


@implements("roll")
def roll(a: Value, shift: int | Sequence[int], axis: Axes = None) -> Value:
    if axis is None:
        return ops.Reshape(roll(a.ravel(), shift, 0), shape=a.extents)
    for places, along in np.broadcast(shift, axis):
        a = ops.Roll(a, shifts=[places], dims=[along])
    return a


@implements("pad")
def pad(array: Value, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Value:
    if mode not in _PADDINGS or np.ndim(constant_values) != 0:
        raise UnsupportedError(f"gkfuse: a Value is padded with one number, or in the modes {', '.join(_PADDINGS)}")
    filler = converted(array.graph, constant_values, array.dtype) if mode == "constant" else None
    widths = np.broadcast_to(pad_width, (array.ndim, 2))[::-1]
    if (widths < 0).any():
        raise ValueError(f"gkfuse: a padding cannot be negative, as one of {pad_width} is")
    return ops.PadV3(array, filler, paddings=widths.ravel(), mode=_PADDINGS[mode])


implements("tril")(lambda m, k=0: ops.Tril(m, diagonal=k))
implements("triu")(lambda m, k=0: ops.Triu(m, diagonal=k))
