"""Runs ten models in MindSpore with and without gkfuse, and compares their speed, losses and memory.

Each network gets a process of its own, in which its variants take their steps in turn, so that they share the noise.
Memory is measured apart, with one variant to a process.
"""

import argparse
import atexit
import ctypes
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

os.environ.setdefault("GLOG_v", "3")
os.environ["GKFUSE_CACHE_MB"] = "0"

import mindspore as ms
import numpy as np

import gkfuse.mindspore
from wider_jobs import ALL_JOBS as JOBS

Result = TypeVar("Result")

WARM_UP_STEPS = 2
CONVOLUTIONAL = ("resnet", "regnet", "shufflenet")
# Losses that differ by more are compared with what a change of 1 ULP does.
CLOSE_LOSSES = 1e-4


@dataclass
class Record:
    losses: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def step_seconds(self) -> float:
        return statistics.median(self.seconds[WARM_UP_STEPS:])

    def distance(self, other: "Record") -> float:
        return max(abs(a - b) / abs(b) for a, b in zip(self.losses, other.losses, strict=True))


class Trainer:
    """`variant` is unfused, gkfuse, builtin (MindSpore's own fusion) or nudged (unfused, with weights 1 ULP away)."""

    def __init__(self, network: str, variant: str, check: int) -> None:
        ms.set_seed(0)
        np.random.seed(0)
        self.job = JOBS[network](1)
        if variant == "nudged":
            for weight in self.job.network.trainable_params():
                weight.set_data(ms.Tensor(np.nextafter(weight.asnumpy(), np.float32(np.inf))))
        self.step = self.job.compile_step()
        self.random = np.random.default_rng(0)
        self.record = Record()
        if variant == "gkfuse":
            gkfuse.mindspore.enable(check=check)
        ms.set_context(enable_graph_kernel=variant == "builtin")
        self.train()
        ms.set_context(enable_graph_kernel=False)
        gkfuse.mindspore.disable()

    def batch(self) -> list[ms.Tensor]:
        return [ms.Tensor(array) for array in self.job.batch(self.random)]

    def train(self) -> None:
        batch = self.batch()
        start = time.perf_counter()
        self.record.losses.append(float(self.step(*batch).asnumpy()))
        self.record.seconds.append(time.perf_counter() - start)


def measure(network: str, options: argparse.Namespace) -> tuple[dict[str, Record], gkfuse.mindspore.Stats]:
    # MindSpore's own fusion leaves files where it runs.
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        trainers = {name: Trainer(network, name, options.check) for name in ("unfused", "gkfuse")}
        stats = gkfuse.mindspore.stats()
        if options.builtin:
            trainers["builtin"] = Trainer(network, "builtin", 0)
        for _ in range(options.steps - 1):
            for trainer in trainers.values():
                trainer.train()
        if trainers["gkfuse"].record.distance(trainers["unfused"].record) > CLOSE_LOSSES:
            trainers["nudged"] = Trainer(network, "nudged", 0)
            for _ in range(options.steps - 1):
                trainers["nudged"].train()
    stats["checks"], stats["mismatches"] = gkfuse.mindspore.stats()["checks"], gkfuse.mindspore.stats()["mismatches"]
    return {name: trainer.record for name, trainer in trainers.items()}, stats


def held_bytes(network: str, variant: str) -> int:
    """MindSpore's pool never gives memory back, so what the process holds after a few steps is its peak."""
    trainer = Trainer(network, variant, 0)
    for _ in range(WARM_UP_STEPS):
        trainer.train()
    ctypes.CDLL(None).malloc_trim(0)
    return int(re.findall(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def in_new_process(network: str, function: Callable[..., Result], argument: object) -> Result:
    # With AVX-512, MindSpore's oneDNN picks reference code for some convolutions, which would hide everything else.
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2" if network in CONVOLUTIONAL else "ALL"
    # The process ends abruptly, because MindSpore prints an error for each cell that outlives its module.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), atexit.register, (os._exit, 0)) as process:
        return process.submit(function, network, argument).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(JOBS), help=f"some of {', '.join(JOBS)}")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--check", type=int, default=0, help="compare kernels with the interpreter every N steps")
    parser.add_argument("--builtin", action="store_true", help="also run MindSpore's own fusion")
    parser.add_argument("--memory", action="store_true", help="also measure memory")
    options = parser.parse_args()

    ratios: dict[str, list[float]] = {}
    for network in options.networks:
        records, stats = in_new_process(network, measure, options)
        share = stats["fused_operators"] / stats["operators"]
        unfused, fused = records["unfused"], records["gkfuse"]
        print(f"{network}: {share:.0%} fused, {stats['kernels']} kernels compiled in {stats['compile_seconds']:.1f} s")
        for name, record in records.items():
            print(
                f"  {name:8} {record.step_seconds() * 1e3:7.1f} ms a step, "
                f"losses within {record.distance(unfused):.1e}",
                flush=True,
            )
            if name not in ("gkfuse", "nudged"):
                ratios.setdefault(f"{name} step", []).append(record.step_seconds() / fused.step_seconds())
        if options.memory:
            without, with_it = (in_new_process(network, held_bytes, name) / 1e6 for name in ("unfused", "gkfuse"))
            print(f"  the process holds {without:.0f} MB unfused, and {with_it:.0f} MB with gkfuse")
        if options.check:
            print(f"  {stats['mismatches']} of {stats['checks']} checks found a difference")
    for name, values in ratios.items():
        print(f"{name} over gkfuse's: {statistics.geometric_mean(values):.2f}, at the least {min(values):.2f}")


if __name__ == "__main__":
    main()
