"""Splits a joint graph into its forward and backward passes.

PyTorch's partitioner saves memory by computing values again in the backward pass, from the inputs and outputs of the
forward pass. But the program may have changed those by then, as it does a running mean or a codebook, and the gradient
would be silently wrong. So the backward pass shares such a tensor with the program only if eager's would too.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._prims_common import clone_preserve_strides
from torch.utils.checkpoint import CheckpointPolicy

from gkfuse.torch._nodes import bytes_of, example_of, is_gradient, is_update, is_view
from gkfuse.torch._storage import is_dense


def _is_tensor(node: object) -> bool:
    example = example_of(node) if isinstance(node, fx.Node) else None
    return isinstance(example, torch.Tensor) and example.layout == torch.strided and not example.is_nested


def _readers(node: fx.Node) -> Iterator[fx.Node]:
    """Of its content, also through views."""
    for user in node.users:
        if is_view(user):
            yield from _readers(user)
        elif isinstance(example_of(user), torch.Tensor | list | tuple):
            yield user


def _base_of(node: fx.Node) -> fx.Node:
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def _is_read_by_eagers_backward(node: fx.Node) -> bool:
    checkpointed = (CheckpointPolicy.PREFER_RECOMPUTE, CheckpointPolicy.MUST_RECOMPUTE)
    return any(is_gradient(reader) or reader.meta.get("recompute") in checkpointed for reader in _readers(node))


def _save_what_is_smaller_than_a_copy(joint: fx.Graph) -> None:
    """Such as a few rows of a large table."""
    for node in filter(_is_tensor, joint.find_nodes(op="placeholder")):
        if not _is_read_by_eagers_backward(node):
            for reader in _readers(node):
                if bytes_of(reader) <= bytes_of(node) and not is_update(reader):
                    reader.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)


def _copy_of(node: fx.Node) -> fx.Node:
    """It has the same strides, which the backward pass is compiled for, and is taken before any update."""
    graph, example = node.graph, example_of(node)
    copier = torch.ops.aten.clone.default if is_dense(example) else clone_preserve_strides
    with graph.inserting_after(graph.find_nodes(op="placeholder")[-1] if node.op == "placeholder" else node):
        copy = graph.call_function(copier, (node,))
    with example.fake_mode:
        copy.meta["val"] = copier(example)
    return copy


def _save_copies(forward: fx.GraphModule, backward: fx.GraphModule, user_outputs: int) -> None:
    output = forward.graph.output_node()
    results = list(output.args[0])
    shared = {*forward.graph.find_nodes(op="placeholder"), *map(_base_of, filter(_is_tensor, results[:user_outputs]))}
    received = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    for place, saved in enumerate(results[user_outputs:], user_outputs):
        is_shared = _is_tensor(saved) and saved.name in received and _base_of(saved) in shared
        if is_shared and not _is_read_by_eagers_backward(received[saved.name]):
            results[place] = _copy_of(saved)
    output.args = (tuple(results),)
    forward.recompile()


def partition(
    joint: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **settings: Any
) -> tuple[fx.GraphModule, fx.GraphModule]:
    _save_what_is_smaller_than_a_copy(joint.graph)
    forward, backward = min_cut_rematerialization_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **settings)
    _save_copies(forward, backward, num_fwd_outputs)
    return forward, backward
