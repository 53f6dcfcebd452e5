"""Compares gkfuse's statements with the same loops written as Halide Funcs and a schedule.

The Funcs get every advantage: static shapes that the tiles divide, no guard for a ragged edge, and Halide's relaxed
numerics, so that it contracts FMAs by itself and no pass of ours has to. Both sides run on one thread, and times are
that thread's processor time.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import halide as hl
import numpy as np

import gkfuse
from gkfuse import ops

TILE_ROWS, PANEL, VECTOR = 6, 16, 8
BLOCK_K = 256
ROUNDS = 5
TARGET = hl.Target("host-no_asserts-no_bounds_query-no_runtime")
x, y, z, xi, yi, xo, yo, ko = (hl.Var(name) for name in ("x", "y", "z", "xi", "yi", "xo", "yo", "ko"))


def parameter(name: str, shape: tuple[int, ...]) -> Any:
    image = hl.ImageParam(hl.Float(32), len(shape), name)
    stride = 1
    for axis, extent in enumerate(reversed(shape)):
        image.dim(axis).set_bounds(0, extent).set_stride(stride)
        stride *= extent
    return image


class Product:
    """sums(x, y, z) is the sum over k of left(k, y, z) * right(x, k, z), in blocks of k. The right one is packed."""

    def __init__(self, left: Callable[..., Any], right: Callable[..., Any], k: int) -> None:
        block = min(k, BLOCK_K)
        self.packed, self.tile, self.sums = hl.Func("packed"), hl.Func("tile"), hl.Func("sums")
        self.packed[xi, y, xo, z] = right(xo * PANEL + xi, y, z)
        step, blocks = hl.RDom([(0, block)]), hl.RDom([(0, k // block)])
        self.tile[x, y, ko, z] = hl.f32(0)
        along = ko * block + step.x
        self.tile[x, y, ko, z] += left(along, y, z) * self.packed[x % PANEL, along, x // PANEL, z]
        self.sums[x, y, z] = hl.f32(0)
        self.sums[x, y, z] += self.tile[x, y, blocks.x, z]

        self.packed.bound(xi, 0, PANEL).vectorize(xi, VECTOR)
        self.sums.vectorize(x, VECTOR)
        update = self.sums.update().tile(x, y, xo, yo, xi, yi, PANEL, TILE_ROWS, hl.TailStrategy.RoundUp)
        update.reorder(xi, yi, yo, xo, blocks.x).vectorize(xi, VECTOR).unroll(xi).unroll(yi)
        self.tile.compute_at(self.sums, yo).store_in(hl.MemoryType.Register).vectorize(x, VECTOR).unroll(x).unroll(y)
        self.tile.update().reorder(x, y, step.x).vectorize(x, VECTOR).unroll(x).unroll(y)


def scheduled(result: Any, shape: tuple[int, ...], rows: int) -> Any:
    for variable, extent in zip((x, y, z), reversed(shape), strict=True):
        result.bound(variable, 0, extent)
    return result.split(y, yo, yi, rows).vectorize(x, VECTOR)


def product_funcs(images: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    a, b = images
    product, result = Product(lambda *at: a[at], lambda *at: b[at], shapes[0][-1]), hl.Func("result")
    result[x, y, z] = product.sums[x, y, z]
    scheduled(result, (*shapes[0][:2], shapes[1][2]), 240)
    product.sums.compute_at(result, yo)
    product.packed.compute_at(result, yo)
    return result


def attention_funcs(images: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    (q, k, v), (_, length, width) = images, shapes[0]
    scores = Product(lambda *at: q[at], lambda key, along, head: k[along, key, head], width)
    greatest, weight, total, weights, result = (hl.Func(name) for name in ("most", "e", "total", "weights", "result"))
    keys = hl.RDom([(0, length)])
    greatest[y, z] = hl.f32(-np.inf)
    greatest[y, z] = hl.max(greatest[y, z], scores.sums[keys.x, y, z])
    weight[x, y, z] = hl.exp((scores.sums[x, y, z] - greatest[y, z]) * hl.f32(width**-0.5))
    total[y, z] = hl.f32(0)
    total[y, z] += weight[keys.x, y, z]
    weights[x, y, z] = weight[x, y, z] / total[y, z]
    values = Product(lambda *at: weights[at], lambda *at: v[at], length)
    result[x, y, z] = values.sums[x, y, z]

    scheduled(result, shapes[0], 48)
    for block in (scores.sums, values.sums, weights.vectorize(x, VECTOR)):
        block.compute_at(result, yo)
    for packed in (scores.packed, values.packed):
        packed.compute_at(result, z)
    weight.compute_at(weights, y).vectorize(x, VECTOR)
    for reduction in (greatest, total):
        outer, inner = hl.RVar("outer"), hl.RVar("inner")
        lanes = reduction.update().split(keys.x, outer, inner, 2 * VECTOR).rfactor(inner, xi)
        lanes.compute_at(weights, y).vectorize(xi).update().vectorize(xi)
        reduction.compute_at(weights, y)
    return result


def least_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def compare(
    name: str, shapes: list[tuple[int, ...]], write_funcs: Callable[..., Any], formula: Callable[..., Any]
) -> None:
    arrays = [np.random.default_rng(i).standard_normal(shape, np.float32) for i, shape in enumerate(shapes)]
    images = [parameter(f"x{i}", shape) for i, shape in enumerate(shapes)]
    made = 0

    def compile_statements() -> Any:
        nonlocal made
        made += 1
        graph = gkfuse.Graph()
        # Another factor each time, or the kernel would be known already.
        graph.output(formula(*(graph.input(f"x{i}", shape) for i, shape in enumerate(shapes)), 1 + made * 2.0**-20))
        return graph.compile(threads=1)

    compiling = least_seconds(lambda: write_funcs(images, shapes).compile_to_object(os.devnull, images, name, TARGET))
    ours, theirs = (
        compile_statements(),
        write_funcs(images, shapes).compile_to_callable(images, TARGET.without_feature(hl.TargetFeature.NoRuntime)),
    )
    expected = ours(*arrays)
    found = np.empty_like(expected)
    running = least_seconds(lambda: theirs(*arrays, found))
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())
    own_compiling, own_running = least_seconds(compile_statements), least_seconds(lambda: ours(*arrays))
    figures = own_compiling * 1e3, compiling / own_compiling, own_running * 1e3, running / own_running
    print("| {} | {:.0f} | {:.2f} | {:.1f} | {:.2f} |".format(name, *figures))


if __name__ == "__main__":
    os.environ["GKFUSE_CACHE_MB"] = "0"
    print("| Kernel | Compile, ms | Funcs over that | Run, ms | Funcs over that |")
    compare("product", [(1, 960, 1024), (1, 1024, 1024)], product_funcs, lambda a, b, factor: a @ b * factor)
    compare(
        "attention",
        [(8, 768, 64)] * 3,
        attention_funcs,
        lambda q, k, v, factor: ops.Attention(q, k, v, scale=factor / 8),
    )
