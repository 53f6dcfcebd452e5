"""Times random graphs of 1 to 100 MB fused and unfused, to find any that fusion slows down."""

import argparse
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import gkfuse
from gkfuse import Value, ops

MOST_LOSS = 1.3
LEAST_ELEMENTS, MOST_ELEMENTS = 1 << 18, 25_000_000
MOST_MULTIPLICATIONS = 1 << 31
NUMBERS = np.random.default_rng(0).uniform(0.5, 1.5, MOST_ELEMENTS).astype(np.float32)


class RandomGraph:
    """The same seed gives the same graph. Each value is kept with the shape that it will have."""

    def __init__(self, seed: int, *, is_fused: bool) -> None:
        self.random = random.Random(seed)
        self.graph = gkfuse.Graph(disabled_passes=[] if is_fused else ["cluster"])
        self.arrays: list[Any] = []
        self.lines: list[str] = []
        self.dynamic = self.random.choice([(), (), (0,), (0, 1, 2)])
        shape = self.first_shape()
        self.names = {shape[axis]: f"n{shape[axis]}" for axis in self.dynamic if axis < len(shape) and shape[axis] > 1}
        values = [(self.input(shape), shape)]
        steps = [self.arithmetic] * 3 + [self.reduction, self.softmax, self.transpose, self.product, self.product]
        for _ in range(self.random.randint(2, 6)):
            step = self.random.choice(steps)
            operand = values[-1] if self.random.random() < 0.75 else self.random.choice(values)
            values.append(step(*operand))
            self.lines.append(f"{step.__name__}{list(values[-1][1])}")
        for value, _ in [values[-1], *(other for other in values[1:-1] if self.random.random() < 0.25)]:
            self.graph.output(value)

    def first_shape(self) -> tuple[int, ...]:
        elements = math.exp(self.random.uniform(math.log(LEAST_ELEMENTS), math.log(MOST_ELEMENTS / 4)))
        inner = [self.length() for _ in range(self.random.choice([1, 1, 2]))]
        while math.prod(inner) > elements:
            inner.pop(0)
        return (int(elements) // math.prod(inner), *inner)

    def length(self) -> int:
        return self.random.choice([3, 10, 64, 77, 128, 500, 768, 1024, 4096])

    def input(self, shape: tuple[int, ...]) -> Value:
        self.arrays.append(NUMBERS[: math.prod(shape)].reshape(shape).copy())
        return self.graph.input(f"x{len(self.arrays)}", [self.names.get(extent, extent) for extent in shape])

    def arithmetic(self, x: Value, shape: tuple[int, ...]) -> tuple[Value, tuple[int, ...]]:
        if self.random.random() < 0.3:
            return self.random.choice([ops.Tanh, ops.Sigmoid, ops.Abs])(x), shape
        other = self.input(tuple(extent if self.random.random() < 0.7 else 1 for extent in shape))
        return self.random.choice([ops.Add, ops.Mul, ops.Maximum])(x, other), shape

    def reduction(self, x: Value, shape: tuple[int, ...]) -> tuple[Value, tuple[int, ...]]:
        axis = self.random.randrange(len(shape))
        reduced = self.random.choice([ops.ReduceMean, ops.ReduceMax])(x, axis=axis, keep_dims=True)
        return (x - reduced, shape) if self.random.random() < 0.5 else (reduced, (*shape[:axis], 1, *shape[axis + 1 :]))

    def softmax(self, x: Value, shape: tuple[int, ...]) -> tuple[Value, tuple[int, ...]]:
        return ops.Softmax(x, axis=self.random.choice([-1, -1, 0])), shape

    def transpose(self, x: Value, shape: tuple[int, ...]) -> tuple[Value, tuple[int, ...]]:
        order = self.random.sample(range(len(shape)), len(shape))
        return ops.Transpose(x, perm=order), tuple(shape[axis] for axis in order)

    def product(self, x: Value, shape: tuple[int, ...]) -> tuple[Value, tuple[int, ...]]:
        size, columns = math.prod(shape), self.random.choice([1, self.length(), self.length()])
        batch = shape[:-2] if self.random.random() < 0.5 else ()
        largest = columns * max(size // shape[-1], math.prod(batch) * shape[-1])
        if size * columns > MOST_MULTIPLICATIONS or largest > MOST_ELEMENTS / 4:
            columns = 1
        is_flipped = self.random.random() < 0.5
        weight = self.input((*batch, columns, shape[-1]) if is_flipped else (*batch, shape[-1], columns))
        return ops.BatchMatMul(x, weight, transpose_b=is_flipped), (*shape[:-1], columns)


def seconds(call: Callable[[], object], calls: int) -> float:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def loss_of(seed: int) -> tuple[float, RandomGraph]:
    """The fused time over the unfused. One that seems too high is measured again, at greater length."""
    graphs = [RandomGraph(seed, is_fused=is_fused) for is_fused in (True, False)]
    fused, unfused = (graph.graph.compile() for graph in graphs)
    arrays = graphs[0].arrays
    for rounds, calls in ((1, 3), (4, 5)):
        times = [[seconds(lambda run=run: run(*arrays), calls) for run in (fused, unfused)] for _ in range(rounds)]  # type: ignore[misc]
        loss = min(pair[0] for pair in times) / min(pair[1] for pair in times)
        if loss <= MOST_LOSS:
            break
    return loss, graphs[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(500))
    losses = []
    for seed in parser.parse_args().seeds:
        loss, graph = loss_of(seed)
        losses.append(loss)
        if loss > MOST_LOSS:
            kind = "dynamic" if graph.names else "static"
            print(
                f"seed {seed}: {loss:.2f} times slower fused: {kind} {list(graph.arrays[0].shape)}",
                *graph.lines,
                flush=True,
            )
    slower = sum(loss > MOST_LOSS for loss in losses)
    gain = 1 / statistics.geometric_mean(losses)
    print(f"{slower} of {len(losses)} are over {MOST_LOSS} times slower fused; the worst is {max(losses):.2f}")
    print(f"In the geometric mean, fused is {gain:.2f} times as fast")
    return 1 if slower else 0


if __name__ == "__main__":
    sys.exit(main())
