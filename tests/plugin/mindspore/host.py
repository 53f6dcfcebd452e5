"""Runs a function in MindSpore with and without gkfuse."""

import importlib.util
import sys
import tempfile
import textwrap
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import mindspore as ms
import numpy as np

import gkfuse.mindspore

PRELUDE = """\
import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops
from mindspore.ops import auto_generate as A
from mindspore.ops.operations import _grad_ops as G
from mindspore.ops.operations import _inner_ops as I
"""
# MindSpore parses a function's source file, and compiles it once. So each run gets a file of its own.
SOURCES = tempfile.TemporaryDirectory()


def load(source):
    path = Path(SOURCES.name, f"case_{uuid.uuid4().hex}.py")
    path.write_text(PRELUDE + textwrap.dedent(source))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    return module


def arrays_of(result):
    if isinstance(result, tuple | list):
        return [array for item in result for array in arrays_of(item)]
    return [np.array(result.asnumpy() if isinstance(result, ms.Tensor) else result)]


def tallies():
    report = gkfuse.mindspore.report()
    return Counter({(tally.op, tally.reason): tally.count for tally in report.fused + report.left_out})


@dataclass
class Outcome:
    expected: list
    found: list
    fused: set
    left_out: dict


def both_ways(source, *arrays, in_cases=False, **options):
    """`source` defines `run`, which takes tensors. Its results are flattened: as a whole, or each by itself."""
    results = []
    before, totals = tallies(), gkfuse.mindspore.stats()
    # The fused run comes first, or the memory pool could hand it the right answer for an output that it never writes.
    for switch in (lambda: gkfuse.mindspore.enable(**{"check": True, **options}), gkfuse.mindspore.disable):
        switch()
        result = load(source).run(*(ms.Tensor(array.copy()) for array in arrays))
        results.insert(0, [arrays_of(case) for case in result] if in_cases else arrays_of(result))
    for fault in ("mismatches", "failed_regions"):
        assert gkfuse.mindspore.stats()[fault] == totals[fault]
    new = tallies() - before
    return Outcome(*results, {op for op, reason in new if not reason}, {op: reason for op, reason in new if reason})
