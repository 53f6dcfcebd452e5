"""Finds the functions that have to round just as PyTorch's do.

A float that is computed from integers alone is usually on its way to becoming an integer again, as the logarithm of a
distance is in T5's buckets of positions. Its last bit then picks a row, and two good libraries may differ in that bit.
"""

import torch
from torch import fx

from gkfuse.torch._nodes import example_of, name_of

REASON = "it approximates a function of integers, whose last bit may decide an index"

_APPROXIMATE = """
    _log_softmax _softmax acos asin atan atan2 cos cosh erf erfc exp expm1 gelu log log1p log2 pow sigmoid silu sin sinh
    tan tanh
"""


def approximations_of_integers(graph: fx.Graph) -> set[fx.Node]:
    approximate = set(_APPROXIMATE.split())
    from_integers: set[fx.Node] = set()
    found = set()
    for node in graph.nodes:
        example = example_of(node)
        if not isinstance(example, torch.Tensor):
            continue
        operands = [x for x in node.all_input_nodes if isinstance(example_of(x), torch.Tensor)]
        if not example.is_floating_point() or (operands and from_integers.issuperset(operands)):
            from_integers.add(node)
            if example.is_floating_point() and name_of(node) in approximate:
                found.add(node)
    return found
