"""Cuts a large backward pass into a few regions, so that it needs no more memory than in eager.

A call holds all its inputs until it returns. As one call, a backward pass would hold every saved tensor together with
every gradient, where eager frees the first as it makes the second.
"""

from collections import Counter

from torch import fx

from gkfuse.torch._nodes import bytes_of, is_view, name_of

# A region ends once it is done with this share of the graph's inputs, and with at least so many bytes.
_SHARE = 1 / 16
_LEAST_BYTES = 2 << 20

_PRODUCTS = {"addmm", "attention_backward", "baddbmm", "bmm", "convolution", "convolution_backward", "mm"}


def _last_readers(graph: fx.Graph) -> dict[fx.Node, fx.Node]:
    """Of each node's result, also through views and tuples. Being returned does not count."""
    readers: dict[fx.Node, fx.Node] = {}
    owners: dict[fx.Node, fx.Node] = {}
    for node in graph.nodes:
        if is_view(node) or name_of(node) == "getitem":
            base = node.all_input_nodes[0]
            owners[node] = owners.get(base, base)
        elif node.op != "output":
            readers |= {owners.get(operand, operand): node for operand in node.all_input_nodes}
    return readers


def starts_of_regions(graph: fx.Graph) -> set[fx.Node]:
    """Each is a product. None parts one of the two products before it from its readers, which may be its epilogue."""
    readers = _last_readers(graph)
    freed_by: Counter[fx.Node] = Counter()
    for node in graph.find_nodes(op="placeholder"):
        freed_by[readers.get(node)] += bytes_of(node)
    enough = max(freed_by.total() * _SHARE, _LEAST_BYTES)
    products: list[fx.Node] = []
    starts, freed = set(), 0
    for node in graph.nodes:
        if name_of(node) in _PRODUCTS:
            if freed >= enough and all(readers.get(earlier, node) <= node for earlier in products[-2:]):
                starts.add(node)
                freed = 0
            products.append(node)
        freed += freed_by[node]
    return starts
