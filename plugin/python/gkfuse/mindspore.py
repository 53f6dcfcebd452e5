"""Loads gkfuse into MindSpore as a compiler pass.

import gkfuse.mindspore
gkfuse.mindspore.enable()    # before the first call of a jitted function or a graph-mode network
"""

import atexit
import ctypes
import difflib
import functools
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import mindspore

from gkfuse import _host
from gkfuse._api import LIBRARIES
from gkfuse._compiler import Compiler, Tally
from gkfuse._host import Profile, Stats

__all__ = ["Profile", "Report", "Stats", "Tally", "disable", "enable", "profile", "report", "stats"]

# The adapter is built against this wheel's internal headers, which promise nothing to any other.
_MINDSPORE_VERSION = "2.10.0"

_EAGER_MODEL = (
    "an optimizer reached gkfuse without its model. The forward and backward passes ran eagerly (PyNative mode), and "
    "are neither fused nor counted. Put the whole step under @mindspore.jit, or use graph mode"
)


@dataclass(frozen=True)
class Report(_host.Report):
    """What became of MindSpore's operators. Print it for a table."""

    # The model itself never reached gkfuse, only its optimizer.
    is_model_eager: bool = False

    def _summary(self) -> str:
        return super()._summary() + (f"\nBut {_EAGER_MODEL}." if self.is_model_eager else "")


class _Plugin:
    def __init__(self) -> None:
        path = str(LIBRARIES / "libgkfuse_mindspore.so")
        self.adapter = ctypes.CDLL(path)
        if not mindspore.graph.register_custom_pass("gkfuse", path, "all"):
            raise RuntimeError(f"gkfuse: MindSpore could not load {path}; its log says why")
        self.is_enabled = False
        self.is_timing = False
        atexit.register(self.warn_if_idle, os.getpid())

    def switch(self, is_enabled: bool) -> None:
        self.is_enabled = is_enabled
        self.adapter.gkfuse_mindspore_use(_compiler().handle if is_enabled else None)

    def time_kernels(self, is_timing: bool) -> None:
        """MindSpore's profiler may be in the user's hands, so it is touched only for a change."""
        if is_timing or self.is_timing:
            self.adapter.gkfuse_mindspore_time_kernels(is_timing)
        self.is_timing = is_timing

    def seconds_by_operator(self) -> dict[str, float]:
        seconds: dict[str, float] = {}

        def add(op: bytes, total: float) -> None:
            seconds[op.decode()] = total

        self.adapter.gkfuse_mindspore_times(ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_double)(add))
        return seconds

    def is_model_eager(self) -> bool:
        is_pynative = mindspore.get_context("mode") == mindspore.PYNATIVE_MODE
        return bool(is_pynative and self.adapter.gkfuse_mindspore_lacks_model())

    def warn_if_idle(self, process: int) -> None:
        if not self.is_enabled or process != os.getpid():
            return
        if self.is_model_eager():
            _compiler().warn(_EAGER_MODEL)
        if self.adapter.gkfuse_mindspore_graphs_seen() == 0:
            _compiler().warn(
                "no graph reached gkfuse, so nothing was fused. Put the step under @mindspore.jit or use graph mode, "
                "call enable() before its first run, and leave MindSpore's compile cache (MS_COMPILER_CACHE_ENABLE) off"
            )


_compiler = functools.cache(Compiler)
_plugin = functools.cache(_Plugin)


def _names_below(kind: type) -> set[str]:
    return {kind.__name__}.union(*map(_names_below, kind.__subclasses__()))


def _require_operators(listed: str) -> None:
    """A name that MindSpore lacks would disable nothing. Its compiler adds the copies that it calls TensorMove."""
    known = _names_below(mindspore.ops.Primitive) | {"TensorMove"} if listed else set()
    for name in set(listed.replace(",", " ").split()) - known:
        by_lower_case = {other.lower(): other for other in sorted(known)}
        nearest = difflib.get_close_matches(name.lower(), by_lower_case, 1)
        hint = f"; did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
        raise ValueError(f"gkfuse: option 'disabled_operators': MindSpore has no operator '{name}'{hint}")


def enable(
    *,
    dump_dir: str | os.PathLike[str] | None = None,
    capture_dir: str | os.PathLike[str] | None = None,
    check: bool | int | None = None,
    disabled_operators: Iterable[str] | None = None,
    disabled_passes: Iterable[str] | None = None,
    threads: int | None = None,
    max_kernels: int | None = None,
    fast_math: bool | None = None,
    profile: bool | None = None,
    target: Literal["cpu", "ascend"] | None = None,
) -> None:
    """Fuses each graph that MindSpore compiles from now on. Another call replaces the options.

    An option that is not given comes from its variable, such as GKFUSE_DUMP_DIR.

    Args:
        dump_dir: Gets each graph before and after fusion, as dot and as a saved graph.
        capture_dir: Gets each distinct kernel with the data of its first run, for `gkfuse replay`.
        check: Compares each region and each kernel with the interpreter on every run, or with a number N on every Nth.
        disabled_operators: MindSpore's names of operators that it should keep.
        disabled_passes: Some of "expand", "duplicate", "simplify", "cluster", "stages", "recompute" and "launches".
        threads: At most this many threads run a kernel, and never more than MindSpore's pool has.
        max_kernels: Fuses regions until they would have more kernels than this in all, to bisect a bad run.
        fast_math: Skips roundings between operators, and divides by multiplying.
        profile: Times each run of each kernel, for `profile()`, and MindSpore's own kernels, for `report()`.
        target: With "ascend", `dump_dir` also gets each region as source for the NPU. The job runs on the CPU.

    Raises:
        RuntimeError: This is not the MindSpore that gkfuse was built for.
        ValueError: An option is wrong. The earlier ones then stay in force.
    """
    if mindspore.__version__ != _MINDSPORE_VERSION:
        raise RuntimeError(
            f"gkfuse was built for MindSpore {_MINDSPORE_VERSION}, and this is {mindspore.__version__}. "
            f"Run: pip install mindspore=={_MINDSPORE_VERSION}"
        )
    given: dict[str, _host.Option] = {
        "dump_dir": dump_dir,
        "capture_dir": capture_dir,
        "check": check,
        "target": target,
        "disabled_operators": disabled_operators,
        "disabled_passes": disabled_passes,
        "threads": threads,
        "max_kernels": max_kernels,
        "fast_math": fast_math,
        "profile": profile,
    }
    options = _host.option_texts(given, worker=os.environ.get("MS_NODE_ID"))  # msrun sets it.
    _require_operators(options["disabled_operators"])
    _compiler().configure(options)
    _plugin().switch(True)
    _plugin().time_kernels(_host.is_profiled(options))


def disable() -> None:
    """Leaves alone the graphs that MindSpore compiles from now on. Those that are fused already stay so."""
    if _plugin.cache_info().currsize:
        _plugin().switch(False)
        _plugin().time_kernels(False)


def stats() -> Stats:
    """What gkfuse has done so far."""
    return _host.stats_of(_compiler())


def profile() -> Profile:
    """Where the time in gkfuse's kernels has gone, under the option `profile`."""
    return Profile(_compiler())


def report() -> Report:
    """Which operators were left to MindSpore and why, the costliest first."""
    if not _plugin.cache_info().currsize:
        return Report([], [])
    # MindSpore times an operator by its name alone. If that has several reasons, they share the time by their counts.
    by_name = _plugin().seconds_by_operator()
    timed = [tally for tally in _compiler().tallies() if tally.reason and tally.op in by_name]
    counts: Counter[str] = sum((Counter({tally.op: tally.count}) for tally in timed), Counter())
    seconds = {(tally.op, tally.reason): by_name[tally.op] * tally.count / counts[tally.op] for tally in timed}
    found = _host.report_of(_compiler(), seconds)
    return Report(found.fused, found.left_out, _plugin().is_model_eager())
