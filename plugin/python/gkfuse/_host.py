"""What the modules for all hosts share: options, statistics, the report and the profile."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict, cast

from gkfuse._compiler import Compiler, Tally

Option = str | os.PathLike[str] | int | Iterable[str] | None

_DEFAULTS = {
    "dump_dir": "",
    "capture_dir": "",
    "check": "0",
    "target": "cpu",
    "disabled_operators": "",
    "disabled_passes": "",
    "threads": "0",
    "max_kernels": "",
    "fast_math": "0",
    "profile": "0",
}
_REWRITE = "write it with the operators that the manual lists for this host"
_STATIC = "if the sizes seldom change, compile with dynamic=False"
# What the user could change, by a part of the operator's name or of the reason. The first that fits is given.
_ADVICE = {
    "SparseSoftmaxCrossEntropyWithLogits": "use nn.CrossEntropyLoss",
    "no translation": _REWRITE,
    "own kernel": _REWRITE,
    "is faster": "nothing; it runs on the faster side",
    "a dynamic size": _STATIC,
    "a dynamic integer": _STATIC,
    "draws": "nothing, unless it is a dropout in inference, which evaluation mode turns off",
    "option": "drop that option",
    "not known until it runs": "give that argument as a Python number or tuple",
    "depends on the content": "keep the shape fixed, as `where` does in place of a mask for an index",
    "divisor could be 0": "divide by a Python number",
    "gaps in memory": "if the tensor is made in your own code, call contiguous() on it",
    "another device": "nothing; gkfuse runs on the CPU",
    "failed to compile": "report it, with the reproducer that the warning names",
}


class Stats(TypedDict):
    """Totals for this process."""

    graphs: int
    operators: int
    fused_operators: int
    regions: int
    failed_regions: int
    kernels: int
    launches: int
    checks: int
    mismatches: int
    compile_seconds: float


@dataclass(frozen=True)
class Report:
    """What became of the host's operators. Print it for a table.

    Each list has the costliest first: by time where that was measured, and otherwise by memory traffic.
    """

    fused: list[Tally]
    left_out: list[Tally]

    def _summary(self) -> str:
        fused, left_out = (sum(tally.count for tally in tallies) for tallies in (self.fused, self.left_out))
        return f"gkfuse fused {fused} of {fused + left_out} operators."

    def __str__(self) -> str:
        lines = [self._summary()]
        width = max(map(len, ["left out", *(tally.op for tally in self.left_out)]))
        is_timed = any(tally.seconds is not None for tally in self.left_out)
        if self.left_out:
            lines.append(f"{'left out':{width}}  count  {'ms so far' if is_timed else ' MB a run'}  reason")
        for tally in self.left_out:
            cost = 1e3 * (tally.seconds or 0) if is_timed else tally.bytes / 1e6
            lines.append(f"{tally.op:{width}}  {tally.count:5}  {cost:9.1f}  {tally.reason}")
            advice = next((text for cause, text in _ADVICE.items() if cause in f"{tally.op}: {tally.reason}"), "")
            notes = {"called in": tally.site, "to change:": advice}
            lines += [f"{'':{width + 20}}{label} {note}" for label, note in notes.items() if note]
        return "\n".join(lines)


@dataclass(frozen=True)
class KernelTime:
    """Totals over all the runs of one kernel."""

    name: str
    pattern: str
    scope: str
    line: str
    runs: int
    seconds: float
    # Of one run.
    median_seconds: float
    bytes: float
    operations: float
    # "memory" or "FMA": the peak of this machine that the kernel comes nearer to.
    limit: str
    share_of_peak: float


class Profile:
    """What the option `profile` has measured. Print it for a table."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._table = compiler.profile("table")
        # The slowest first.
        self.kernels = [KernelTime(**fields) for fields in json.loads(compiler.profile("json"))]

    def __str__(self) -> str:
        return self._table.rstrip()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes each launch so far, for ui.perfetto.dev."""
        Path(path).write_bytes(os.fsencode(self._compiler.profile("trace")))


def _text_of(name: str, argument: Option, worker: str | None) -> str:
    if argument is None:
        argument = os.environ.get(f"GKFUSE_{name.upper()}") or _DEFAULTS[name]
    if isinstance(argument, int):
        return str(int(argument))
    if not isinstance(argument, str | os.PathLike):
        return ",".join(argument)
    text = os.fspath(argument)
    return str(Path(text, f"rank_{worker}")) if text and worker and name.endswith("_dir") else text


def option_texts(given: Mapping[str, Option], worker: str | None) -> dict[str, str]:
    """Every option, from `given` or else from its variable. The workers of one job get folders of their own."""
    if unknown := given.keys() - _DEFAULTS.keys():
        raise ValueError(f"gkfuse: there is no option '{min(unknown)}'; the options are {', '.join(_DEFAULTS)}")
    return {name: _text_of(name, given.get(name), worker) for name in _DEFAULTS}


def is_profiled(texts: Mapping[str, str]) -> bool:
    return texts["profile"].lower() not in ("0", "false", "no", "off")


def stats_of(compiler: Compiler) -> Stats:
    return cast(Stats, {name: kind(compiler.statistic(name)) for name, kind in Stats.__annotations__.items()})


def report_of(compiler: Compiler, seconds: Mapping[tuple[str, str | None], float]) -> Report:
    """`seconds` is by the operator and the reason."""
    tallies = [replace(tally, seconds=seconds.get((tally.op, tally.reason))) for tally in compiler.tallies()]
    tallies.sort(key=lambda tally: -(tally.seconds or 0))
    return Report([tally for tally in tallies if not tally.reason], [tally for tally in tallies if tally.reason])
