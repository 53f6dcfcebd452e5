"""Runs a function in PyTorch with and without gkfuse."""

from collections import Counter
from dataclasses import dataclass

import torch
from torch.utils import _pytree as pytree

import gkfuse.torch


def tallies():
    report = gkfuse.torch.report()
    return Counter({(tally.op, tally.reason): tally.count for tally in report.fused + report.left_out})


@dataclass
class Outcome:
    found: object
    fused: set
    left_out: dict
    regions: int


def copy_of(x):
    """With the same strides, also where they leave gaps."""
    storage = x.untyped_storage().clone()
    copy = torch.empty(0, dtype=x.dtype).set_(storage, x.storage_offset(), x.shape, x.stride())
    return copy.requires_grad_(x.requires_grad)


def results_of(function, arguments):
    """The outputs, the inputs afterwards, and their gradients."""
    arguments = pytree.tree_map_only(torch.Tensor, copy_of, arguments)
    torch.manual_seed(1)
    outputs = function(*arguments)
    tracked = [y for y in pytree.tree_leaves(outputs) if isinstance(y, torch.Tensor) and y.requires_grad]
    if tracked:
        torch.autograd.backward(tracked, [torch.randn(y.shape).to(y.dtype) for y in tracked])
    return outputs, arguments, [x.grad for x in pytree.tree_leaves(arguments) if isinstance(x, torch.Tensor)]


def both_ways(function, *calls, dynamic=None, tolerance=2e-5, **options):
    """Each call is a tuple of arguments. The results must agree."""
    before, totals = tallies(), gkfuse.torch.stats()
    compiled = torch.compile(function, backend="gkfuse", fullgraph=True, dynamic=dynamic, options=options)
    for arguments in calls:
        found, expected = results_of(compiled, arguments), results_of(function, arguments)
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    for fault in ("mismatches", "failed_regions"):
        assert gkfuse.torch.stats()[fault] == totals[fault]
    new = tallies() - before
    regions = gkfuse.torch.stats()["regions"] - totals["regions"]
    return Outcome(
        found[0], {op for op, reason in new if not reason}, {op: reason for op, reason in new if reason}, regions
    )
