"""A compiler of the C API: its options, statistics and report."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_int64, c_void_p
from dataclasses import dataclass

from gkfuse._api import call

_Visit = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_char_p, c_int64, c_int64)


@dataclass(frozen=True)
class Tally:
    """The operators of one name that met one fate. `reason` is None for those that were fused."""

    op: str
    reason: str | None
    count: int
    bytes: int
    # Where the program calls the first of them, if the host says.
    site: str = ""
    # What they have taken in the host so far, if the option `profile` could measure it.
    seconds: float | None = None


class Compiler:
    """It is never destroyed, since a host may run its kernels until the process ends."""

    def __init__(self) -> None:
        self.handle = call("compiler_create", None, None)

    @staticmethod
    def try_options(options: dict[str, str]) -> None:
        """Raises ValueError if one is wrong."""
        spare = call("compiler_create", None, None)
        try:
            for option, value in options.items():
                call("compiler_set", spare, option, value)
        finally:
            call("compiler_destroy", spare)

    def configure(self, options: dict[str, str]) -> None:
        """Sets all the options or none."""
        self.try_options(options)
        for option, value in options.items():
            call("compiler_set", self.handle, option, value)

    def warn(self, message: str) -> None:
        call("compiler_warn", self.handle, message)

    def statistic(self, name: str) -> float:
        return float(call("compiler_statistic", self.handle, name))

    def profile(self, form: str) -> str:
        return os.fsdecode(call("compiler_profile", self.handle, form))

    def tallies(self) -> list[Tally]:
        found: list[Tally] = []

        def visit(_context: int, op: bytes, reason: bytes | None, count: int, size: int) -> None:
            site = os.fsdecode(call("compiler_call_site", self.handle, op, reason))
            found.append(Tally(op.decode(), reason.decode() if reason else None, count, size, site))

        call("compiler_report", self.handle, _Visit(visit), None)
        return found


# For the graphs that are built in Python. A host has a compiler and options of its own.
graph_compiler = functools.cache(Compiler)
