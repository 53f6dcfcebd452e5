"""Splits a joint graph into its forward and backward passes.

PyTorch's partitioner saves memory by computing values again in the backward pass, from the inputs of the forward pass.
But an input may have changed by then, as a running mean or a codebook does, and the gradient would be silently wrong.
So the backward pass may read only trained parameters, and the inputs that it also reads in eager.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

from gkfuse.torch._nodes import example_of, is_gradient, is_update, is_view


def _readers(node: fx.Node) -> Iterator[fx.Node]:
    """Of its content, also through views."""
    for user in node.users:
        if is_view(user):
            yield from _readers(user)
        elif isinstance(example_of(user), torch.Tensor | list | tuple):
            yield user


def partition(
    joint: fx.GraphModule,
    inputs: Any,
    *,
    num_fwd_outputs: int,
    static_lifetime_input_indices: Sequence[int] | None = None,
) -> tuple[fx.GraphModule, fx.GraphModule]:
    owned = list(static_lifetime_input_indices or ())  # Parameters and buffers.
    descriptions = joint.graph.output_node().meta["desc"]
    trained = {getattr(description, "grad_of", None) for description in descriptions} - {None}
    for place, node in enumerate(joint.graph.find_nodes(op="placeholder")):
        if is_gradient(node) or not isinstance(example_of(node), torch.Tensor):
            continue
        readers = list(_readers(node))
        is_parameter = place in owned and node.meta["desc"] in trained
        is_updated = any(is_update(user) and user.args[0] is node for user in node.users)
        if is_updated or not (is_parameter or any(map(is_gradient, readers))):
            for reader in readers:
                # Under `checkpoint`, eager computes it again too.
                if not is_gradient(reader) and not is_update(reader):
                    reader.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
    return min_cut_rematerialization_partition(
        joint, inputs, num_fwd_outputs=num_fwd_outputs, static_lifetime_input_indices=owned
    )
