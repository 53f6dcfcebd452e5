"""Runs models in PyTorch with gkfuse, beside eager and Inductor, and compares their speed or their memory.

Each model gets a process of its own, in which its variants take their steps in turn, so that they share the noise.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import torch

from torch_jobs import JOBS, Step

Figures = dict[str, float]


def step_of(job: str, variant: str, options: argparse.Namespace) -> Step:
    """It is compiled, and has run."""
    torch.manual_seed(0)
    prepare = (lambda function: function) if variant == "eager" else torch.compile(backend=variant, dynamic=False)
    step = JOBS[job](getattr(torch, options.dtype), prepare)
    step()
    return step


def milliseconds(job: str, options: argparse.Namespace) -> Figures:
    steps = {variant: step_of(job, variant, options) for variant in ("gkfuse", *options.peers)}
    times: dict[str, list[float]] = {variant: [] for variant in steps}
    for _ in range(options.steps):
        for variant, step in steps.items():
            start = time.perf_counter()
            step()
            times[variant].append((time.perf_counter() - start) * 1e3)
    return {variant: statistics.median(each) for variant, each in times.items()}


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def megabytes(job: str, options: argparse.Namespace) -> Figures:
    """What a step needs at its peak, beyond the weights and the inputs."""
    peaks = {}
    for variant in ("gkfuse", *options.peers):
        step = step_of(job, variant, options)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before = resident_megabytes("VmRSS")
        # A new thread gets a new workspace from gkfuse, which so counts too.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(step).result()
            peaks[variant] = resident_megabytes("VmHWM") - before
    return peaks


def in_new_process(
    measure: Callable[[str, argparse.Namespace], Figures], job: str, options: argparse.Namespace
) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"TORCHINDUCTOR_CACHE_DIR": cache, "TRANSFORMERS_VERBOSITY": "error"}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(measure, job, options).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"some of {', '.join(JOBS)}")
    parser.add_argument("--dtype", choices=("float32", "bfloat16", "float16"), default="float32")
    parser.add_argument("--peers", nargs="+", choices=("eager", "inductor"), default=["eager", "inductor"])
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--memory", action="store_true", help="measure memory in place of time")
    options = parser.parse_args()
    if options.memory:  # The C library then gives a freed tensor back at once.
        os.environ["MALLOC_MMAP_THRESHOLD_"] = "16384"

    ratios: dict[str, list[float]] = {peer: [] for peer in options.peers}
    for job in options.jobs:
        figures = in_new_process(megabytes if options.memory else milliseconds, job, options)
        unit = "MB" if options.memory else "ms"
        print(f"{job:15}", *(f"{variant} {figure:7.1f} {unit} " for variant, figure in figures.items()), flush=True)
        # An optimizer is no whole model, and its large gain would carry the mean.
        for peer in ratios if job != "adamw" or len(options.jobs) == 1 else ():
            ratios[peer].append(figures[peer] / figures["gkfuse"])
    for peer, each in ratios.items():
        print(f"{peer} over gkfuse: {statistics.geometric_mean(each):.2f}, at the least {min(each):.2f}")


if __name__ == "__main__":
    main()
