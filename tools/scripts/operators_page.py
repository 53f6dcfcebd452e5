"""Prints docs/operators.md. Its argument is the gkfuse program."""

import subprocess
import sys

import torch

from gkfuse.torch._aten import RULES
from gkfuse.torch._decompositions import decompositions

SECTION = """
## What PyTorch's back end fuses

These are ATen's operators. PyTorch spells most others out in them, such as `linear`, `softmax` and those that work in
place. Some types and settings [stay with PyTorch](pytorch.md#what-stays-with-pytorch).

`{}`
"""

if __name__ == "__main__":
    overloads = [op for op in (*RULES, *decompositions()) if isinstance(op, torch._ops.OpOverload)]
    names = {op.overloadpacket.__name__ for op in overloads if op.namespace == "aten"}
    table = subprocess.check_output([sys.argv[1], "ops", "--markdown"], text=True)
    print(table + SECTION.format("`, `".join(sorted(names))), end="")
