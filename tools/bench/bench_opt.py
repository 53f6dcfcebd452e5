"""Measures the time and memory of `gkfuse opt` on graphs of 10,000 and 100,000 operators."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from kernel_json import KernelWriter, Tensor, literal

SHAPE = [64, 256]
SIZES = (10_000, 100_000)
ROUNDS = 3
MOST_SECONDS, MOST_MEGABYTES, MOST_GROWTH = 3, 500, 12


def chain(g: KernelWriter, x: Tensor, size: int) -> list[Tensor]:
    while len(g.ops) < size:
        x = g.op("Tanh", [g.op("Add", [g.op("Mul", [x, literal(0.5)]), literal(len(g.ops))])])
    return [x]


def fan_out(g: KernelWriter, x: Tensor, size: int) -> list[Tensor]:
    hub = g.op("Exp", [x])
    return [g.op("Mul", [hub, literal(i + 2)]) for i in range(size - 1)]


def ladder(g: KernelWriter, x: Tensor, size: int) -> list[Tensor]:
    while len(g.ops) < size:
        total = g.op("ReduceSum", [x], shape=[SHAPE[0], 1], axis=[1], keep_dims=True)
        centered = g.op("Sub", [x, g.op("Mul", [total, literal(1 / SHAPE[1])])])
        weight = g.input(f"weight{len(g.ops)}", [SHAPE[1], SHAPE[1]])
        bias = g.input(f"bias{len(g.ops)}", SHAPE[1:])
        branch = g.op("Tanh", [g.op("Add", [g.op("MatMul", [centered, weight]), bias])])
        x = g.op("Add", [x, branch])
    return [x]


def far_reads(g: KernelWriter, x: Tensor, size: int) -> list[Tensor]:
    """Each step also reads a value from anywhere before it, as a backward pass does."""
    choose, values = random.Random(0).choice, [x]
    while len(g.ops) < size:
        values.append(g.op("Tanh", [g.op("Add", [values[-1], choose(values)])]))
    return [values[-1]]


def write(build: Callable[[KernelWriter, Tensor, int], list[Tensor]], size: int, path: Path) -> Path:
    g = KernelWriter(build.__name__)
    return g.write(path, build(g, g.input("x", SHAPE), size))


def measure(program: Path, graph: Path) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([program, "opt", graph, "--json"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} failed on {graph}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def one_round(program: Path, small: Path, large: Path) -> tuple[float, float, float]:
    """Both sizes run for about as long, so that both meet as much noise."""
    repeats = SIZES[1] // SIZES[0]
    return sum(measure(program, small)[0] for _ in range(repeats)) / repeats, *measure(program, large)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/gkfuse"))
    program = parser.parse_args().program
    print(f"{'graph':9} {'10,000 ops':>11} {'100,000 ops':>12} {'growth':>7} {'memory':>8}")
    passed = True
    # A child inherits its parent's peak memory, so the graphs are built in another process.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for build in (chain, fan_out, ladder, far_reads):
            graphs = [writer.submit(write, build, size, Path(folder, f"{size}.json")).result() for size in SIZES]
            rounds = [one_round(program, *graphs) for _ in range(ROUNDS)]
            small, large, megabytes = map(median, zip(*rounds, strict=True))
            print(f"{build.__name__:9} {small:9.2f} s {large:10.2f} s {large / small:7.1f} {megabytes:5.0f} MB")
            passed &= large <= MOST_SECONDS and megabytes <= MOST_MEGABYTES and large <= MOST_GROWTH * small
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
