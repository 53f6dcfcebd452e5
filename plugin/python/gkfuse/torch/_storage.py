"""How a tensor of PyTorch's lies in memory. gkfuse gets it in that order, and a Transpose says the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from gkfuse import Value, ops
from gkfuse.torch._sizes import typical

_Item = TypeVar("_Item")


def inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def transposed(value: Value, order: Sequence[int]) -> Value:
    return value if list(order) == sorted(order) else ops.Transpose(value, perm=order)


@dataclass(frozen=True)
class Storage:
    # The axes, from the outermost in memory to the innermost.
    order: tuple[int, ...]
    # Those along which it repeats one element.
    expanded: frozenset[int] = frozenset()

    @classmethod
    def of(cls, example: torch.Tensor, *, may_repeat: bool = False) -> "Storage":
        sizes, strides = ([typical(size) for size in each] for each in (example.shape, example.stride()))
        expanded = {axis for axis, stride in enumerate(strides) if stride == 0 and sizes[axis] != 1 and may_repeat}
        # An axis of one element stays where it is, so that a contiguous tensor needs no Transpose.
        moving = [axis for axis, size in enumerate(sizes) if size != 1 and axis not in expanded]
        by_stride = iter(sorted(moving, key=lambda axis: -strides[axis]))
        return cls(
            tuple(next(by_stride) if axis in moving else axis for axis in range(len(sizes))), frozenset(expanded)
        )

    def to_stored(self, value: Value) -> Value:
        return transposed(value, self.order)

    def from_stored(self, value: Value) -> Value:
        return transposed(value, inverse(self.order))

    def stored(self, shape: Sequence[_Item]) -> list[_Item | int]:
        return [1 if axis in self.expanded else shape[axis] for axis in self.order]

    def is_dense(self, shape: Sequence[int], strides: Sequence[int]) -> bool:
        step = 1
        for axis, size in reversed(list(zip(self.order, self.stored(shape), strict=True))):
            if size != 1 and strides[axis] != step:
                return False
            step *= size
        return True

    def packed(self, tensor: torch.Tensor) -> torch.Tensor:
        """Its elements without gaps, in a copy if need be."""
        for axis in self.expanded:
            tensor = tensor.narrow(axis, 0, 1)
        return tensor.permute(self.order).contiguous()


def is_dense(example: torch.Tensor) -> bool:
    return Storage.of(example).is_dense([*map(typical, example.shape)], [*map(typical, example.stride())])
