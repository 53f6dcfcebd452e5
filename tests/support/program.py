"""Runs the gkfuse program."""

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from kernel_json import KernelWriter

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("GKFUSE", ROOT / "build/bin/gkfuse")
MAKE_TEST = Path(PROGRAM).parents[1] / "tests/device/make-test"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def gkfuse(*arguments, status=0):
    done = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def doubling(path="g.json", dtype="float32", names=("x", "y"), shape=X.shape, op="Add"):
    g = KernelWriter(names[1])
    x = g.input(names[0], shape, dtype)
    return g.write(Path(path), [g.op(op, [x, x], names[1])])


def run(graph="g.json", *more, status=0):
    return gkfuse("run", graph, "--inputs", "in", "--outputs", "out", *more, status=status)


def results_of(graph, inputs, *more):
    """Runs it on arrays by name, with no fallback."""
    for folder in ("in", "out"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    for name, array in inputs.items():
        np.save(f"in/{name}.npy", array)
    run(graph, "--no-fallback", *more)
    return {file.stem: np.load(file) for file in Path("out").iterdir()}


@functools.cache
def operator_table():
    return {op["name"]: op for op in json.loads(gkfuse("ops", "--json").stdout)}
