"""What the modules for all hosts share: options, statistics and the report."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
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
    """What became of the host's operators. Each list has the most memory traffic first. Print it for a table."""

    fused: list[Tally]
    left_out: list[Tally]

    def _summary(self) -> str:
        fused, left_out = (sum(tally.count for tally in tallies) for tallies in (self.fused, self.left_out))
        return f"gkfuse fused {fused} of {fused + left_out} operators."

    def __str__(self) -> str:
        lines = [self._summary()]
        if self.left_out:
            width = max(len("left out"), *(len(tally.op) for tally in self.left_out))
            lines.append(f"{'left out':{width}}  count  MB a run  reason")
            lines += [f"{t.op:{width}}  {t.count:5}  {t.bytes / 1e6:8.1f}  {t.reason}" for t in self.left_out]
        return "\n".join(lines)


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


def stats_of(compiler: Compiler) -> Stats:
    return cast(Stats, {name: kind(compiler.statistic(name)) for name, kind in Stats.__annotations__.items()})


def report_of(compiler: Compiler) -> Report:
    tallies = compiler.tallies()
    return Report([tally for tally in tallies if not tally.reason], [tally for tally in tallies if tally.reason])
