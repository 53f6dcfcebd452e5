"""Compares gkfuse's statements with the same loops written as Halide Funcs and a schedule.

The Funcs keep Halide's relaxed numerics, so that it contracts FMAs by itself and no pass of ours has to. Only their
division is strict, as gkfuse's rules demand. Both sides run in turn on one thread, and times are its processor time.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import halide as hl
import numpy as np

import gkfuse
from gkfuse import ops

TILE_ROWS, PANEL, VECTOR = 6, 16, 8
BLOCK_K = 256
ROUNDS = 9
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
        block = max(size for size in range(1, BLOCK_K + 1) if k % size == 0)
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
    return result.split(y, yo, yi, rows, hl.TailStrategy.GuardWithIf).vectorize(x, VECTOR)


def product_funcs(images: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    a, b = images
    product, result = Product(lambda *at: a[at], lambda *at: b[at], shapes[0][-1]), hl.Func("result")
    result[x, y, z] = product.sums[x, y, z]
    scheduled(result, (*shapes[0][:2], shapes[1][2]), 240)
    product.sums.compute_at(result, yo)
    product.packed.compute_at(result, yo)
    return result


def convolution_funcs(images: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    """3 by 3, with the channels last. The filters are packed once, and a task pads its rows of the image once."""
    (image, filters), (_, height, width, channels), count = images, shapes[0], shapes[1][0]
    padded, packed, tile, result = (hl.Func(name) for name in ("padded", "packed", "tile", "result"))
    channel, column = hl.Var("channel"), hl.Var("column")
    padded[channel, x, y, z] = hl.BoundaryConditions.constant_exterior(image, 0.0)[channel, x, y, z]
    packed[xi, channel, x, y, xo] = filters[channel, x, y, xo * PANEL + xi]
    taps = hl.RDom([(0, channels), (0, 3), (0, 3)])
    tile[channel, x, y, z] = hl.f32(0)
    weight = packed[channel % PANEL, taps.x, taps.y, taps.z, channel // PANEL]
    tile[channel, x, y, z] += padded[taps.x, x + taps.y - 1, y + taps.z - 1, z] * weight
    result[channel, x, y, z] = tile[channel, x, y, z]

    result.bound(channel, 0, count).bound(x, 0, width).bound(y, 0, height).split(y, yo, y, 8)
    result.tile(channel, x, xo, column, xi, yi, PANEL, TILE_ROWS).vectorize(xi, VECTOR).unroll(xi).unroll(yi)
    padded.compute_at(result, yo).vectorize(channel, VECTOR)
    packed.compute_root().bound(xi, 0, PANEL).vectorize(xi, VECTOR)
    tile.compute_at(result, xo).vectorize(channel, VECTOR).unroll(channel).unroll(x)
    tile.update().reorder(channel, x, taps.x, taps.y, taps.z).vectorize(channel, VECTOR).unroll(channel).unroll(x)
    return result


def attention_funcs(images: list[Any], shapes: list[tuple[int, ...]], is_causal: bool = False) -> Any:
    """Tiles that run past the last token repeat it."""
    (q, k, v), (_, length, width) = images, shapes[0]
    last = length - 1
    scores = Product(
        lambda along, query, head: q[along, hl.min(query, last), head],
        lambda key, along, head: k[along, hl.min(key, last), head],
        width,
    )
    score = scores.sums[x, y, z]
    shown = hl.Func("shown")
    shown[x, y, z] = hl.select(x <= y, score, hl.f32(-np.inf)) if is_causal else score
    greatest, weight, total, weights, result = (hl.Func(name) for name in ("most", "e", "total", "weights", "result"))
    keys = hl.RDom([(0, length)])
    greatest[y, z] = hl.f32(-np.inf)
    greatest[y, z] = hl.max(greatest[y, z], shown[keys.x, y, z])
    weight[x, y, z] = hl.exp((shown[x, y, z] - greatest[y, z]) * hl.f32(width**-0.5))
    total[y, z] = hl.f32(0)
    total[y, z] += weight[keys.x, y, z]
    weights[x, y, z] = hl.strict_float(weight[x, y, z] / total[y, z])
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


def least_seconds(*calls: Callable[[], object]) -> list[float]:
    def seconds(call: Callable[[], object]) -> float:
        start = time.process_time()
        call()
        return time.process_time() - start

    return list(np.min([[seconds(call) for call in calls] for _ in range(ROUNDS)], axis=0))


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

    own_compiling, compiling = least_seconds(
        compile_statements, lambda: write_funcs(images, shapes).compile_to_object(os.devnull, images, "funcs", TARGET)
    )
    ours = compile_statements()
    theirs = write_funcs(images, shapes).compile_to_callable(images, TARGET.without_feature(hl.TargetFeature.NoRuntime))
    expected = ours(*arrays)
    found = np.empty_like(expected)
    own_running, running = least_seconds(lambda: ours(*arrays), lambda: theirs(*arrays, found))
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())
    figures = own_compiling * 1e3, compiling / own_compiling, own_running * 1e3, running / own_running
    print("| {} | {:.0f} | {:.2f} | {:.1f} | {:.2f} |".format(name, *figures))


def compare_attention(name: str, shape: tuple[int, ...], is_causal: bool = False) -> None:
    compare(
        name,
        [shape] * 3,
        partial(attention_funcs, is_causal=is_causal),
        lambda q, k, v, factor: ops.Attention(q, k, v, scale=factor / 8, is_causal=is_causal),
    )


if __name__ == "__main__":
    os.environ["GKFUSE_CACHE_MB"] = "0"
    print("| Kernel | Compile, ms | Funcs over that | Run, ms | Funcs over that |")
    compare("product", [(1, 960, 1024), (1, 1024, 1024)], product_funcs, lambda a, b, factor: a @ b * factor)
    compare(
        "convolution",
        [(4, 28, 28, 128), (128, 3, 3, 128)],
        convolution_funcs,
        lambda image, filters, factor: ops.Conv2D(image, filters, pad_mode="same", format="NHWC") * factor,
    )
    compare_attention("attention", (8, 768, 64))
    compare_attention("causal attention", (8, 768, 64), is_causal=True)
    compare_attention("ragged attention", (48, 197, 64))
