"""The C API of gkfuse.h, through ctypes."""

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

LIBRARIES = Path(__file__).parent / "lib"


class UnsupportedError(ValueError):
    """The request is valid, but beyond what gkfuse can do."""


_ERRORS: dict[int, type[Exception]] = {-2: ValueError, -3: UnsupportedError, -4: RuntimeError, -5: IndexError}


class Type(Structure):
    _fields_ = (("dtype", c_char_p), ("shape", POINTER(c_int64)), ("rank", c_size_t))

    @classmethod
    def of(cls, dtype: str, shape: Sequence[int]) -> "Type":
        return cls(dtype.encode(), array_of(c_int64, shape), len(shape))

    def read(self) -> tuple[str, tuple[int, ...]]:
        return self.dtype.decode(), tuple(self.shape[: self.rank])


class Attribute(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("text", c_char_p),
        ("real", POINTER(c_double)),
        ("integers", POINTER(c_int64)),
        ("integer_count", c_size_t),
    )


class NodeDescription(Structure):
    _fields_ = (
        ("op", c_char_p),
        ("operands", POINTER(c_int32)),
        ("operand_count", c_size_t),
        ("attributes", POINTER(Attribute)),
        ("attribute_count", c_size_t),
        ("results", POINTER(Type)),
        ("result_count", c_size_t),
        ("source_op", c_char_p),
        ("source_name", c_char_p),
        ("reason", c_char_p),
    )


class Ids(Structure):
    _fields_ = (("ids", POINTER(c_int32)), ("count", c_size_t))

    def read(self) -> list[int]:
        return list(self.ids[: self.count])


class RegionDescription(Structure):
    _fields_ = (
        ("name", c_char_p),
        *((field, Ids) for field in ("nodes", "predecessors", "inputs", "updated", "outputs")),
        ("kernel_count", c_size_t),
        ("output_types", POINTER(Type)),
    )


class PortDescription(Structure):
    _fields_ = (("name", c_char_p), ("value", c_int32), ("is_output", c_int), ("content", c_void_p))

    def read(self) -> tuple[str, int, bool, int | None]:
        return os.fsdecode(self.name), self.value, bool(self.is_output), self.content


VisitPort = ctypes.CFUNCTYPE(None, c_void_p, POINTER(PortDescription))


class Threads(Structure):
    _fields_ = (("count", c_int), ("run", c_void_p), ("context", c_void_p))


class Handle(c_void_p):
    """ctypes leaves a subclass as it is, where it would turn a pointer into an int."""


_RESULT_TYPES: dict[str, Any] = {
    "compiler_call_site": c_char_p,
    "compiler_create": Handle,
    "compiler_profile": c_char_p,
    "compiler_statistic": c_double,
    "compile": Handle,
    "fuse_whole": Handle,
    "graph_create": Handle,
    "graph_dot": c_char_p,
    "graph_load": Handle,
    "last_error": c_char_p,
    "region_bind": Handle,
    "region_describe": POINTER(RegionDescription),
    "region_dot": c_char_p,
    "region_workspace": c_int64,
    "value_shape": c_char_p,
    "version": c_char_p,
    **dict.fromkeys(("compiler_destroy", "graph_destroy", "region_destroy")),
}


def array_of(element: Any, items: Sequence[object]) -> Any:
    return (element * len(items))(*items)


@functools.cache
def function(name: str) -> Any:
    found = ctypes.CDLL(str(LIBRARIES / "libgkfuse.so.1"))[f"gkfuse_{name}"]
    found.restype = _RESULT_TYPES.get(name, c_int)
    return found


def last_failure() -> Exception:
    return _ERRORS[function("last_status")()](f"gkfuse: {os.fsdecode(function('last_error')())}")


def call(name: str, *arguments: object) -> Any:
    called = function(name)
    result = called(*(os.fsencode(x) if isinstance(x, str) else x for x in arguments))
    has_failed = result < 0 if isinstance(result, int | float) else not result and result != b""
    if has_failed and called.restype is not None:
        raise last_failure()
    return result
