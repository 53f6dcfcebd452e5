"""A compiler of the C API: its options, statistics and report."""

import ctypes
import itertools
import os
from ctypes import c_char_p, c_double, c_int64, c_void_p
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = Path(__file__).parent / "lib"

_Visit = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_char_p, c_int64, c_int64)


@dataclass(frozen=True)
class Tally:
    """The operators of one name that met one fate. `reason` is None for those that were fused."""

    op: str
    reason: str | None
    count: int
    bytes: int


class Compiler:
    """It is never destroyed, since a host may run its kernels until the process ends."""

    def __init__(self) -> None:
        self._api = ctypes.CDLL(str(LIBRARIES / "libgkfuse.so"))
        self._api.gkfuse_compiler_create.restype = c_void_p
        self._api.gkfuse_compiler_statistic.restype = c_double
        self._api.gkfuse_last_error.restype = c_char_p
        self.handle = c_void_p(self._api.gkfuse_compiler_create(None, None))
        if not self.handle:
            raise self._last_error()

    def _last_error(self) -> ValueError:
        return ValueError(f"gkfuse: {os.fsdecode(self._api.gkfuse_last_error())}")

    def configure(self, options: dict[str, str]) -> None:
        """Sets all the options or none, by trying them on a spare compiler first."""
        spare = c_void_p(self._api.gkfuse_compiler_create(None, None))
        try:
            for compiler, (option, value) in itertools.product((spare, self.handle), options.items()):
                if self._api.gkfuse_compiler_set(compiler, option.encode(), os.fsencode(value)) != 0:
                    raise self._last_error()
        finally:
            self._api.gkfuse_compiler_destroy(spare)

    def warn(self, message: str) -> None:
        self._api.gkfuse_compiler_warn(self.handle, message.encode())

    def statistic(self, name: str) -> float:
        return float(self._api.gkfuse_compiler_statistic(self.handle, name.encode()))

    def tallies(self) -> list[Tally]:
        found: list[Tally] = []

        def visit(_context: int, op: bytes, reason: bytes | None, count: int, size: int) -> None:
            found.append(Tally(op.decode(), reason.decode() if reason else None, count, size))

        self._api.gkfuse_compiler_report(self.handle, _Visit(visit), None)
        return found
