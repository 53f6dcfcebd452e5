"""Preconditions a convolution's gradient as the THOR optimizer does, and checks the result with dense algebra.

THOR takes a layer's curvature for the Kronecker product of two covariances: A of the input's windows, and G of the
output's gradient. It damps both, keeps only their diagonal blocks, and steps along inverse(G) @ gradient @ inverse(A).
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gkfuse
from gkfuse import Value, ops

BATCH, CHANNELS, FILTERS, SIDE, WINDOW = 8, 32, 256, 10, 3
BLOCK = 128
DAMPING = 0.3
SAMPLES, DEPTH = BATCH * (SIDE - WINDOW + 1) ** 2, CHANNELS * WINDOW**2


def inverse_covariance(rows: Value) -> Value:
    side = rows.shape[0]
    covariance = ops.CusMatMulCube(rows, rows, transpose_b=True) / SAMPLES
    factors = ops.CusCholeskyTrsm(covariance + DAMPING * np.eye(side, dtype=np.float32))
    whole = ops.CusMatrixCombine(ops.CusBatchMatMul(factors, factors))
    inverse: Value = ops.Slice(whole, begin=[0, 0], size=[side, side])
    return inverse


def thor_step(x: Value, dy: Value) -> Value:
    gradient = ops.Conv2DBackpropFilter(dy, x, filter_size=[FILTERS, CHANNELS, WINDOW, WINDOW])
    windows = ops.Reshape(ops.ThorIm2Col(x, kernel_size=WINDOW), shape=[DEPTH, SAMPLES])
    slopes = ops.Transpose(ops.CusTranspose02314(dy), perm=[1, 0])
    left = ops.CusMatMulCubeDenseLeft(inverse_covariance(slopes), ops.Reshape(gradient, shape=[FILTERS, DEPTH]))
    step: Value = ops.CusMatMulCubeDenseRight(left, inverse_covariance(windows), 1 / SAMPLES)
    return step


def dense_step(x: NDArray[Any], dy: NDArray[Any]) -> NDArray[Any]:
    def curvature(rows: NDArray[Any]) -> Any:
        block = np.arange(len(rows)) // BLOCK
        return (rows @ rows.T / SAMPLES + DAMPING * np.eye(len(rows))) * (block == block[:, None])

    patches = np.lib.stride_tricks.sliding_window_view(x, (SIDE - WINDOW + 1,) * 2, (2, 3))  # type: ignore[call-overload]
    windows = np.moveaxis(patches, 0, 3).reshape(DEPTH, SAMPLES)
    slopes = dy.swapaxes(0, 1).reshape(FILTERS, SAMPLES)
    return np.asarray(
        np.linalg.inv(curvature(slopes)) @ slopes @ windows.T @ np.linalg.inv(curvature(windows)) / SAMPLES
    )


def main() -> int:
    random = np.random.default_rng(0)
    x = random.standard_normal((BATCH, CHANNELS, SIDE, SIDE), np.float32)
    dy = random.standard_normal((BATCH, FILTERS, SIDE - WINDOW + 1, SIDE - WINDOW + 1), np.float32)
    expected = dense_step(x.astype(np.float64), dy.astype(np.float64))
    error = np.abs(gkfuse.jit(thor_step)(x, dy) - expected).max() / np.abs(expected).max()
    print(f"The step differs from dense float64 algebra by {error:.1e} of its largest element.")
    return 0 if error < 1e-5 else 1


if __name__ == "__main__":
    sys.exit(main())
