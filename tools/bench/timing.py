"""What the benchmarks of kernels share."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))
# The peers allocate their results, and would otherwise spend most of their time on page faults.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34), "MALLOC_ARENA_MAX": "1"}
Times = dict[str, float]


def median_seconds(call: Callable[[], object]) -> float:
    """Much as `gkfuse bench` takes it: after three calls, at least nine more and a quarter of a second."""
    times: list[float] = []
    while len(times) < 12 or sum(times[3:]) < 0.25:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


def bench(program: Path, graph: Path, *options: str) -> Times:
    command = [str(program), "bench", str(graph), "--json", f"--threads={THREADS}", *options]
    report: Times = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report


def replace_table(page: Path, name: str, rows: list[list[str]]) -> None:
    """The first row is the heading, and all columns but the first hold numbers."""
    rule = ["---"] + ["--:"] * (len(rows[0]) - 1)
    table = "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], rule, *rows[1:]])
    print(table)
    mark = f"<!-- {name} table -->\n"
    before, _, after = page.read_text().split(mark)
    page.write_text(mark.join([before, f"\n{table}\n", after]))
