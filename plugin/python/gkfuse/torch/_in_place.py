"""Turns AOTAutograd's way of writing an update back into one, where that saves a copy of the whole tensor."""

import torch
from torch import fx

from gkfuse.torch._nodes import is_view

aten = torch.ops.aten

_IN_PLACE = {aten.index_copy.default: aten.index_copy_.default, aten.index_put.default: aten.index_put_.default}


def _is_returned(node: fx.Node) -> bool:
    return any(user.op == "output" or (is_view(user) and _is_returned(user)) for user in node.users)


def update_in_place(graph: fx.Graph) -> None:
    """A cache of keys arrives as `new = index_copy(cache, ...)`, readers of `new`, and at last `cache.copy_(new)`."""
    for copy in graph.find_nodes(op="call_function", target=aten.copy_.default):
        target, source = copy.args[:2]
        copy.replace_all_uses_with(target)
        is_partial = source.target in _IN_PLACE and source.args[0] is target
        if is_partial and target.users.keys() == {source, copy} and not _is_returned(source):
            source.target = _IN_PLACE[source.target]
            source.replace_all_uses_with(target)
            graph.erase_node(copy)
