"""Operators that follow indices. Each checks them as PyTorch's does."""

import math
from collections.abc import Sequence
from typing import Any

from gkfuse import Value, ops
from gkfuse.torch._aten.rules import (
    Operand,
    Result,
    axis_of,
    checked,
    counting,
    is_float,
    replaced,
    require,
    reshaped,
    rule,
    widened,
)
from gkfuse.torch._storage import inverse, transposed

_DYNAMIC_SUMS = "it adds into a tensor of a dynamic size"


def _sums_by_row(updates: Value, rows: Value, count: Any) -> Any:
    require(isinstance(count, int), _DYNAMIC_SUMS)
    return ops.SegmentSumOrSkip(updates, rows, num_segments=count)


@rule("embedding")
def embedding(_out: Result, table: Value, indices: Value, *_for_its_gradient: Any) -> Any:
    return ops.GatherOrZero(table, checked(indices, 0, table.extents[0]))


@rule("embedding_dense_backward")
def embedding_gradient(_out: Result, dy: Value, indices: Value, rows: int, padding: int, by_frequency: bool) -> Any:
    require(not by_frequency, "it scales by how often a row is named")
    return _sums_by_row(dy, ops.Select(indices == padding, -1, indices), rows)


@rule("index_select")
def select(out: Result, x: Value, dim: int, indices: Value) -> Any:
    require(x.ndim > 0, "its tensor has no axis")
    axis = axis_of(x, dim)
    return reshaped(ops.GatherOrZero(x, checked(indices, 0, x.extents[axis]), axis=axis), out.shape)


def _within(x: Value, dim: int, indices: Value) -> Any:
    require(x.ndim > 0 and indices.ndim == x.ndim, "its tensor has no axis")
    return checked(indices, 0, x.extents[axis_of(x, dim)])


@rule("gather")
def gather(_out: Result, x: Value, dim: int, indices: Value, *, sparse_grad: bool = False) -> Any:
    return ops.GatherD(x, _within(x, dim, indices), dim=dim, check_indices=False)


def _updates(out: Result, source: Operand, indices: Value) -> Any:
    """Of a larger tensor, only the corner counts."""
    if not isinstance(source, Value):
        return ops.BroadcastTo(out.exact(source), shape=indices.extents)
    return ops.Subsample(source, begin=[0] * source.ndim, strides=[1] * source.ndim, shape=indices.extents)


@rule("scatter.src scatter.value")
def scatter(out: Result, x: Value, dim: int, indices: Value, source: Operand) -> Any:
    return ops.ScatterElements(
        x, _within(x, dim, indices), _updates(out, source, indices), dim=dim, check_indices=False
    )


@rule("scatter_add")
def scatter_add(out: Result, x: Value, dim: int, indices: Value, source: Value) -> Any:
    require(all(isinstance(size, int) for size in x.shape), _DYNAMIC_SUMS)
    operands = (widened(x), _within(x, dim, indices), widened(_updates(out, source, indices)))
    return widened(x) + ops.GatherDGradV2(*operands, dim=dim, check_indices=False)


class _Indexed:
    """A tensor with the axes that have indices in front, and those indices, counted from the start and broadcast."""

    def __init__(self, x: Value, indices: Sequence[Value | None]) -> None:
        named = [axis for axis, index in enumerate(indices) if index is not None]
        require(named, "it has no index")
        self.order = named + [axis for axis in range(x.ndim) if axis not in named]
        self.tensor = transposed(x, self.order)
        self.lengths, self.rest = self.tensor.extents[: len(named)], self.tensor.extents[len(named) :]
        self.places = []
        self.rows: Any = None
        for index, length in zip((index for index in indices if index is not None), self.lengths, strict=True):
            place = checked(index, -length, length)
            self.places.append(ops.Select(place < 0, place + length, place))
            self.rows = self.places[-1] if self.rows is None else self.rows * length + self.places[-1]
        # The indices' own axes stand where the named ones did if those are neighbours, and otherwise first.
        before = named[0] if named[-1] - named[0] == len(named) - 1 else 0
        own, others = list(range(self.rows.ndim)), list(range(self.rows.ndim, self.rows.ndim + len(self.rest)))
        self.result_order = others[:before] + own + others[before:]

    def from_result_order(self, values: Value) -> Any:
        shape = [*self.rows.extents, *self.rest]
        whole = ops.BroadcastTo(values, shape=[shape[axis] for axis in self.result_order])
        return transposed(whole, inverse(self.result_order))


@rule("index.Tensor _unsafe_index.Tensor")
def index(_out: Result, x: Value, indices: Sequence[Value | None]) -> Any:
    indexed = _Indexed(x, indices)
    taken = ops.GatherOrZero(reshaped(indexed.tensor, [math.prod(indexed.lengths), *indexed.rest]), indexed.rows)
    return transposed(taken, indexed.result_order)


def _with_rows(x: Value, places: Sequence[Value], shape: Sequence[Any], rows: Value) -> Any:
    """`places` has an index for each of the first axes, and they broadcast to `shape`."""
    return ops.TensorScatterUpdate(
        x, ops.Stack([ops.BroadcastTo(place, shape=shape) for place in places], axis=-1), rows
    )


@rule("index_put index_put_ _unsafe_index_put")
def index_put(out: Result, x: Value, indices: Sequence[Value | None], values: Value, accumulates: bool = False) -> Any:
    require(values.dtype == x.dtype, "its values have another type than its tensor")
    indexed = _Indexed(x, indices)
    rows = indexed.from_result_order(out.exact(values))
    if not accumulates:
        return transposed(
            _with_rows(indexed.tensor, indexed.places, indexed.rows.extents, rows), inverse(indexed.order)
        )
    require(is_float(out.dtype), "it adds integers")
    sums = _sums_by_row(widened(rows), indexed.rows, math.prod(indexed.lengths))
    return widened(x) + transposed(reshaped(sums, indexed.tensor.extents), inverse(indexed.order))


@rule("index_add")
def index_add(out: Result, x: Value, dim: int, indices: Value, source: Value, *, alpha: Operand = 1) -> Any:
    require(x.ndim > 0 and indices.ndim == 1, "its tensor or its index has no axis")
    require(
        x.dtype == source.dtype in ("float32", "float64"),
        "PyTorch rounds its sums after each row, or they are integers",
    )
    axis = axis_of(x, dim)
    rows = (source if alpha == 1 else source * out.factor(alpha)).swapaxes(0, axis)
    return x + _sums_by_row(rows, checked(indices, 0, x.extents[axis]), x.extents[axis]).swapaxes(0, axis)


@rule("index_copy index_copy_")
def index_copy(out: Result, x: Value, dim: int, indices: Value, source: Value) -> Any:
    require(x.ndim > 0 and indices.ndim == 1, "its tensor or its index has no axis")
    require((indices.dtype, source.dtype) == ("int64", x.dtype), "PyTorch refuses these types")
    axis = axis_of(x, dim)
    shape = source.extents[: axis + 1]
    places = [*(counting(out.graph, length) for length in shape[:-1]), checked(indices, 0, x.extents[axis])]
    along = [reshaped(place, replaced([1] * len(shape), own, shape[own])) for own, place in enumerate(places)]
    return _with_rows(x, along, shape, source)
