"""The graphs of the kernel benchmark. Each is written once, for torch, jax.numpy and `Tracer` alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernel_json import KernelWriter, Tensor, literal

# A module with numpy's spellings, and one of its arrays.
Library = Any
Array = Any


@dataclass
class Traced:
    """Records the arithmetic that is done on it."""

    writer: KernelWriter
    tensor: Tensor

    @property
    def shape(self) -> list[int]:
        return list(self.tensor["shape"])

    def apply(self, op: str, *others: "Traced", shape: Sequence[int] | None = None, **attrs: object) -> "Traced":
        return Traced(self.writer, self.writer.op(op, [x.tensor for x in (self, *others)], "", shape, **attrs))

    def combine(self, op: str, other: "Traced | float") -> "Traced":
        if not isinstance(other, Traced):
            other = Traced(self.writer, literal(other, self.tensor["data_type"]))
        return self.apply(op, other, shape=np.broadcast_shapes(self.shape, other.shape))

    def reduce(self, op: str, axis: int) -> "Traced":
        shape = self.shape
        shape[axis] = 1
        return self.apply(op, shape=shape, axis=[axis], keep_dims=True)

    def __add__(self, other: "Traced | float") -> "Traced":
        return self.combine("Add", other)

    def __sub__(self, other: "Traced | float") -> "Traced":
        return self.combine("Sub", other)

    def __mul__(self, other: "Traced | float") -> "Traced":
        return self.combine("Mul", other)

    def __truediv__(self, other: "Traced | float") -> "Traced":
        return self.combine("RealDiv", other)

    def __matmul__(self, other: "Traced") -> "Traced":
        return self.apply("BatchMatMul", other, shape=[*self.shape[:-1], other.shape[-1]])


class Tracer:
    def __getattr__(self, name: str) -> Callable[[Traced], Traced]:
        """exp, sqrt and their like."""
        return lambda x: x.apply(name.capitalize())

    def sum(self, x: Traced, axis: int, keepdims: bool) -> Traced:
        return x.reduce("ReduceSum", axis)

    def amax(self, x: Traced, axis: int, keepdims: bool) -> Traced:
        return x.reduce("ReduceMax", axis)

    def swapaxes(self, x: Traced, a: int, b: int) -> Traced:
        perm = list(range(len(x.shape)))
        perm[a], perm[b] = b, a
        return x.apply("Transpose", shape=[x.shape[axis] for axis in perm], perm=perm)


@dataclass
class Formula:
    function: Callable[..., list[Array]]
    shapes: Sequence[Sequence[int]]
    dtype: str

    def write(self, path: Path) -> int:
        """Saves it as kernel JSON, and returns the bytes of its inputs and outputs."""
        writer = KernelWriter(path.stem)
        inputs = [Traced(writer, writer.input(f"x{i}", shape, self.dtype)) for i, shape in enumerate(self.shapes)]
        outputs = self.function(Tracer(), *inputs)
        writer.write(path, [output.tensor for output in outputs])
        return sum(int(np.prod(x.shape)) for x in inputs + outputs) * np.dtype(self.dtype).itemsize


FORMULAS: dict[str, Formula] = {}


def formula(*shapes: Sequence[int], dtype: str = "float32") -> Callable[[Callable[..., list[Array]]], None]:
    return lambda function: FORMULAS.update({function.__name__: Formula(function, shapes, dtype)})


def mean(xp: Library, x: Array, axis: int) -> Array:
    return xp.sum(x, axis=axis, keepdims=True) * (1 / x.shape[axis])


def gelu(xp: Library, x: Array) -> Array:
    return x * 0.5 * (xp.tanh((x + x * x * x * 0.044715) * 0.7978846) + 1.0)


@formula((8192, 1024), (8192, 1024), (1024,))
def scaled_residual(xp: Library, x: Array, branch: Array, scale: Array) -> list[Array]:
    return [x + branch * scale]


@formula((8192, 1024), (8192, 1024), dtype="float16")
def half_blend(xp: Library, x: Array, y: Array) -> list[Array]:
    return [x * 0.875 + y * 0.125]


@formula((2048, 3072), (3072,))
def bias_gelu(xp: Library, x: Array, bias: Array) -> list[Array]:
    return [gelu(xp, x + bias)]


@formula(*[(4_000_000,)] * 3)
def rms_prop(xp: Library, weight: Array, square: Array, gradient: Array) -> list[Array]:
    square = square * 0.9 + gradient * gradient * 0.1
    return [weight - gradient * 1e-3 / (xp.sqrt(square) + 1e-8), square]


@formula((96, 256, 256))
def softmax(xp: Library, x: Array) -> list[Array]:
    weights = xp.exp(x - xp.amax(x, axis=2, keepdims=True))
    return [weights / xp.sum(weights, axis=2, keepdims=True)]


@formula((8192, 768), (768,), (768,))
def layer_norm(xp: Library, x: Array, gain: Array, bias: Array) -> list[Array]:
    centered = x - mean(xp, x, 1)
    return [centered / xp.sqrt(mean(xp, centered * centered, 1) + 1e-5) * gain + bias]


@formula((8192, 768), (8192, 768))
def row_and_column_sums(xp: Library, x: Array, y: Array) -> list[Array]:
    return [mean(xp, x * y, 0), mean(xp, x * y, 1)]


@formula((2_000_000, 3))
def unit_vectors(xp: Library, x: Array) -> list[Array]:
    return [x / xp.sqrt(xp.sum(x * x, axis=1, keepdims=True))]


@formula((3000, 2048), (2048, 3000))
def transposed_sum(xp: Library, x: Array, y: Array) -> list[Array]:
    return [x + xp.swapaxes(y, 0, 1)]


@formula((1024, 1024), (1024, 1024))
def matmul(xp: Library, a: Array, b: Array) -> list[Array]:
    return [a @ b]


@formula((48, 256, 64), (48, 256, 64))
def attention_scores(xp: Library, query: Array, key: Array) -> list[Array]:
    return [query @ xp.swapaxes(key, 1, 2) * 0.125]


@formula((1024, 512), (512, 2048), (2048,))
def dense_gelu(xp: Library, x: Array, weight: Array, bias: Array) -> list[Array]:
    return [gelu(xp, x @ weight + bias)]
