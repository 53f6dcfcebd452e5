"""What kind of node of an ATen graph one is."""

import math
import operator
from typing import Any

import torch
from torch import fx

from gkfuse.torch._sizes import typical


def example_of(node: fx.Node) -> Any:
    return node.meta.get("val")


def bytes_of(node: fx.Node) -> int:
    """Of its results, in the call that is being compiled."""
    examples = torch.utils._pytree.tree_leaves(example_of(node))
    tensors = [x for x in examples if isinstance(x, torch.Tensor) and not x.is_nested]
    return sum(math.prod(map(typical, x.shape)) * x.element_size() for x in tensors)


def name_of(node: fx.Node) -> str:
    """Of its operator, without the overload. A node that calls nothing gives its kind, such as "placeholder"."""
    return str(getattr(getattr(node.target, "overloadpacket", node.target), "__name__", node.op))


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return getattr(node.target, "is_view", False) or node.target is torch.ops.aten._unsafe_view.default


def is_work(node: fx.Node) -> bool:
    """Views and allocations cost next to nothing, with gkfuse or without."""
    is_operator = isinstance(node.target, torch._ops.OpOverload)
    return is_operator and not is_view(node) and not name_of(node).startswith("empty")


def is_update(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def is_gradient(node: fx.Node) -> bool:
    """Whether autograd has made it. A node of the forward pass that is computed again is none."""
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")
