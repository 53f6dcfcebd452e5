"""Trains a small network in MindSpore, without gkfuse and with it."""

import os
import statistics
import time

os.environ.setdefault("GLOG_v", "3")

import mindspore as ms
import numpy as np
from mindspore import nn
from numpy.typing import NDArray

import gkfuse.mindspore

STEPS, BATCH, WIDTH = 30, 1024, 256


def train() -> tuple[NDArray[np.float64], float]:
    """The loss of each step, and the median time of one."""
    ms.set_seed(0)
    random = np.random.default_rng(0)
    blocks = [layer for _ in range(3) for layer in (nn.Dense(WIDTH, WIDTH), nn.LayerNorm((WIDTH,)), nn.GELU())]
    network = nn.WithLossCell(nn.SequentialCell([*blocks, nn.Dense(WIDTH, 8)]), nn.BCEWithLogitsLoss())
    optimizer = nn.Adam(network.trainable_params(), 1e-3)
    gradient = ms.value_and_grad(network, None, optimizer.parameters)

    def step(x: ms.Tensor, labels: ms.Tensor) -> ms.Tensor:
        loss, gradients = gradient(x, labels)
        optimizer(gradients)
        return loss

    compiled = ms.jit(step)
    losses, seconds = [], []
    for _ in range(STEPS):
        x = random.standard_normal((BATCH, WIDTH), np.float32)
        batch = ms.Tensor(x), ms.Tensor((x[:, :8] > 0).astype(np.float32))
        start = time.perf_counter()
        losses.append(compiled(*batch).item())
        seconds.append(time.perf_counter() - start)
    return np.array(losses), statistics.median(seconds)


plain_losses, plain_seconds = train()
gkfuse.mindspore.enable()
fused_losses, fused_seconds = train()

print(gkfuse.mindspore.report())
print(f"A training step takes {plain_seconds * 1e3:.1f} ms without gkfuse, and {fused_seconds * 1e3:.1f} ms with it.")
print(
    f"The loss falls from {plain_losses[0]:.3f} to {plain_losses[-1]:.3f} in {STEPS} steps, "
    f"and the two runs differ by at most {np.abs(fused_losses - plain_losses).max():.1e}."
)
