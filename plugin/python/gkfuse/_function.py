"""A compiled graph, which runs on numpy arrays where they lie."""

import functools
import math
import os
import weakref
from collections.abc import Collection, Sequence
from ctypes import POINTER, byref, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gkfuse._api import Handle, Threads, Type, array_of, call
from gkfuse._compiler import graph_compiler
from gkfuse._picture import Picture
from gkfuse._waiting import interruptibly

Array = NDArray[Any]
_CACHE_LINE = 64


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    value: int
    # The input whose memory it shares, or else `value`.
    storage: int


@functools.cache
def stored_type(dtype: str) -> np.dtype[Any]:
    """numpy has no bfloat16, so that is its bits."""
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)


def _empty(dtype: str, shape: Sequence[int]) -> Array:
    """Kernels are fastest on arrays that start on a cache line."""
    element = stored_type(dtype)
    memory = np.empty(math.prod(shape) * element.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, element, memory, -memory.ctypes.data % _CACHE_LINE)


def _is_usable(array: object, dtype: str) -> bool:
    """Whether kernels can read it where it lies."""
    return isinstance(array, np.ndarray) and array.flags.aligned and array.dtype == stored_type(dtype)


def _strides_of(arrays: Collection[Array]) -> Any:
    if all(array.flags.c_contiguous for array in arrays):
        return None
    return array_of(POINTER(c_int64), [array_of(c_int64, array.strides) for array in arrays])


class Region:
    """Owns a region of the C API."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.description = call("region_describe", handle).contents
        weakref.finalize(self, call, "region_destroy", handle).atexit = False  # type: ignore[misc]


def bind(region: Region, shapes: tuple[tuple[int, ...], ...]) -> Region:
    types = array_of(Type, [Type.of("", shape) for shape in shapes])
    return interruptibly(lambda: Region(call("region_bind", region.handle, types)))


class Function(Picture):
    """What `Graph.compile` gives. Threads may share it."""

    def __init__(
        self, handle: Handle, inputs: Sequence[Port], outputs: Sequence[Port], threads: int | None, *, checks: bool
    ) -> None:
        self._checks = checks
        self._region = Region(handle)
        self._bind = functools.lru_cache(functools.partial(bind, self._region))
        self._inputs = {port.name: port for port in inputs}
        self._outputs = tuple(outputs)
        self._updated = set(self._region.description.updated.read())
        self._threads = Threads(threads or len(os.sched_getaffinity(0)))

    @property
    def kernel_count(self) -> int:
        return int(self._region.description.kernel_count)

    def to_dot(self) -> str:
        return str(call("region_dot", self._region.handle).decode())

    def __call__(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """Takes the inputs in their order or by name, and gives the one output, or else a tuple of them.

        A C-contiguous array is not copied. Arrays may share memory, also with one that the graph updates.
        """
        given = dict(zip(self._inputs, arrays, strict=False)) | named
        if len(arrays) + len(named) != len(self._inputs) or given.keys() != self._inputs.keys():
            raise TypeError(f"gkfuse: expected the inputs {', '.join(self._inputs) or '()'}, each once")
        inputs = {port.value: self._take(port, given[name]) for name, port in self._inputs.items()}
        self._require_updates_seen(given, inputs)
        bound = self._bind(tuple(array.shape for array in inputs.values()))
        made = bound.description.outputs.read()
        outputs = [_empty(*bound.description.output_types[i].read()) for i in range(len(made))]
        workspace = np.empty(call("region_workspace", bound.handle, self._threads.count), np.uint8)
        read, written = (array_of(c_void_p, [x.ctypes.data for x in side]) for side in (inputs.values(), outputs))
        mismatches = self._mismatches()
        memory = (read, _strides_of(inputs.values()), written, c_void_p(workspace.ctypes.data))
        call("region_run_strided", bound.handle, *memory, byref(self._threads))
        if self._mismatches() > mismatches:
            raise RuntimeError("gkfuse: the call differs from the interpreter; a warning names its reproducer")

        results = []
        for port in self._outputs:
            is_made = made[:1] == [port.value]
            results.append(outputs.pop(0) if is_made else inputs[port.storage])
            del made[:is_made]
        return results[0] if len(results) == 1 else tuple(results)

    def _mismatches(self) -> float:
        return graph_compiler().statistic("mismatches") if self._checks else 0

    def _require_updates_seen(self, given: dict[str, ArrayLike], taken: dict[int, Array]) -> None:
        """An array that had to be converted would miss an update of the memory that it came from."""
        for name, port in self._inputs.items() if self._updated else ():
            original = given[name]
            is_converted = isinstance(original, np.ndarray) and not np.may_share_memory(original, taken[port.value])
            if is_converted and any(np.may_share_memory(original, taken[value]) for value in self._updated):
                raise ValueError(f"gkfuse: '{name}' shares updated memory, so it must be aligned and in native order")

    def _take(self, port: Port, given: ArrayLike) -> Array:
        wanted = stored_type(port.dtype)
        if type(given) is np.ndarray and _is_usable(given, port.dtype) and given.flags.writeable:
            return given
        is_number = type(given) in (bool, int, float) and port.dtype != "bfloat16"
        array = np.asarray(given)
        if array.dtype.name == "bfloat16" == port.dtype:
            given = array = array.view(wanted)
        if not (np.can_cast(array.dtype, wanted, "equiv") or (is_number and np.result_type(wanted, given) == wanted)):
            raise TypeError(f"gkfuse: expected the input '{port.name}' to be {port.dtype}, found {array.dtype}")
        if port.value in self._updated and not (_is_usable(given, port.dtype) and array.flags.writeable):
            raise ValueError(f"gkfuse: the graph updates '{port.name}', which must be a writable, aligned array")
        return np.require(given, wanted, ["A", "E"])
