"""Times gkfuse's kernels beside PyTorch eager, Inductor, XLA and a plain copy, and writes a table and a plot.

Each system runs in a process of its own, once a round, and keeps its best round.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from formulas import FORMULAS, Array, Formula
from timing import KEEP_MEMORY, THREADS, Times, bench, median_seconds, replace_table

PEERS = ("eager", "Inductor", "XLA")


def inputs_of(formula: Formula) -> list[Array]:
    random = np.random.default_rng(0)
    return [random.uniform(0.1, 1, shape).astype(formula.dtype) for shape in formula.shapes]


def peer_call(peer: str, formula: Formula, size: int) -> Callable[[], object]:
    if peer == "XLA":
        import jax

        jitted = jax.jit(partial(formula.function, jax.numpy))
        arrays = [jax.numpy.array(x) for x in inputs_of(formula)]
        return lambda: jax.block_until_ready(jitted(*arrays))
    import torch

    torch.set_num_threads(THREADS)
    if peer == "copy":
        return partial(torch.empty(size // 8).copy_, torch.ones(size // 8))
    function = torch.compile(formula.function, dynamic=False) if peer == "Inductor" else formula.function
    return partial(function, torch, *(torch.from_numpy(x).clone() for x in inputs_of(formula)))


def time_peer(peer: str, sizes: dict[str, int]) -> Times:
    return {name: median_seconds(peer_call(peer, FORMULAS[name], size)) for name, size in sizes.items()}


def time_peer_apart(peer: str, sizes: dict[str, int]) -> Times:
    os.environ.update(KEEP_MEMORY)
    # Inductor's vector math needs this library, which some builds of PyTorch keep outside themselves.
    sleef = Path(sys.prefix, "lib/libsleef.so")
    os.environ["LD_PRELOAD"] = str(sleef) if peer == "Inductor" and sleef.exists() else ""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(time_peer, peer, sizes).result()


def time_gkfuse(program: Path, folder: Path) -> dict[str, Times]:
    native = {name: bench(program, folder / f"{name}.json") for name in FORMULAS}
    columns = {"gkfuse": "seconds", "predicted": "predicted_seconds", "unfused": "unfused_seconds"}
    times = {column: {name: report[key] for name, report in native.items()} for column, key in columns.items()}
    return times | {
        "AVX2": {name: bench(program, folder / f"{name}.json", "--cpu=avx2")["seconds"] for name in FORMULAS}
    }


def to_table(best: dict[str, Times], sizes: dict[str, int]) -> list[list[str]]:
    """Each column after the third is a time over gkfuse's."""
    ratios = {
        system: [times[name] / best["gkfuse"][name] for name in FORMULAS]
        for system, times in best.items()
        if system != "gkfuse"
    }
    rows = [["Graph", "MB", "gkfuse, ms", *ratios]]
    for i, name in enumerate(FORMULAS):
        own = [name, f"{sizes[name] / 1e6:.0f}", f"{best['gkfuse'][name] * 1e3:.1f}"]
        rows.append(own + [f"{column[i]:.2f}" for column in ratios.values()])
    rows.append(["geometric mean", "", ""] + [f"{statistics.geometric_mean(column):.2f}" for column in ratios.values()])
    return rows


def plot(best: dict[str, Times], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for system, marker in zip((*PEERS, "copy"), "os^x", strict=True):
        ratios = [best[system][name] / best["gkfuse"][name] for name in FORMULAS]
        axes.plot(ratios, list(FORMULAS), marker, label=system)
    axes.axvline(1, color="black", label="gkfuse")
    axes.set(xscale="log", xlabel="Time over gkfuse's: further right is slower")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/bin/gkfuse"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"), help="its table is replaced")
    options = parser.parse_args()

    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        sizes = {name: formula.write(Path(folder, f"{name}.json")) for name, formula in FORMULAS.items()}
        for _ in range(options.rounds):
            own = time_gkfuse(options.program, Path(folder))
            rounds.append({peer: time_peer_apart(peer, sizes) for peer in (*PEERS, "copy")} | own)
    best = {system: {name: min(each[system][name] for each in rounds) for name in FORMULAS} for system in rounds[0]}
    best = {"best peer": {name: min(best[peer][name] for peer in PEERS) for name in FORMULAS}} | best

    replace_table(options.page, "kernel", to_table(best, sizes))
    plot(best, options.page.with_name("kernels.png"))


if __name__ == "__main__":
    main()
