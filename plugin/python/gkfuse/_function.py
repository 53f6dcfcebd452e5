"""A compiled graph, which runs on numpy arrays where they lie."""

import ctypes
import functools
import math
import operator
import os
import struct
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from ctypes import POINTER, addressof, byref, c_int64
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gkfuse._api import Handle, Threads, Type, array_of, call, function, last_failure
from gkfuse._compiler import graph_compiler
from gkfuse._picture import Picture
from gkfuse._waiting import interruptibly

Array = NDArray[Any]
_Kept = TypeVar("_Kept")

_CACHE_LINE = 64
# A smaller result is not worth aligning.
_ALIGNED_BYTES = 1 << 14
_REMEMBERED_LAYOUTS = 128

_layout_of = operator.attrgetter("__class__", "shape", "dtype", "flags.num")
# For a dense array that can be written, this finds the address in a third of the time of `array.ctypes.data`.
_start_of: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer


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


def remember(known: dict[tuple[Any, ...], _Kept], arrays: Sequence[Array], kept: _Kept) -> None:
    if len(known) >= _REMEMBERED_LAYOUTS:
        known.clear()
    known[tuple(map(_layout_of, arrays))] = kept


def recall(known: dict[tuple[Any, ...], _Kept], arguments: Sequence[Any]) -> _Kept | None:
    """What was remembered for arrays of these shapes, types and flags."""
    try:
        return known.get(tuple(map(_layout_of, arguments)))
    except AttributeError:
        return None


def as_array(given: Any) -> Array:
    """Another library's tensor lends its memory through DLPack."""
    is_foreign = hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray)
    return np.from_dlpack(given) if is_foreign else np.asarray(given)


def _aligned(shape: Sequence[int], element: np.dtype[Any]) -> Array:
    """Kernels are fastest on arrays that start on a cache line."""
    memory = np.empty(math.prod(shape) * element.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, element, memory, -addressof(_start_of(memory)) % _CACHE_LINE)


def _allocator(dtype: str, shape: Sequence[int]) -> Callable[[], Array]:
    is_large = math.prod(shape) * stored_type(dtype).itemsize >= _ALIGNED_BYTES
    return functools.partial(_aligned if is_large else np.empty, shape, stored_type(dtype))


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


class _Bound:
    """A region with all that follows from the shapes of one call."""

    def __init__(self, region: Region, threads: Threads, shapes: tuple[tuple[int, ...], ...]) -> None:
        self._region = bind(region, shapes)
        self._run, self._threads = function("region_run_strided"), byref(threads)
        about = self._region.description
        self._allocators = [_allocator(*about.output_types[i].read()) for i in range(about.outputs.count)]
        self._workspace_bytes = call("region_workspace", self._region.handle, threads.count)
        self._pack_inputs, self._pack_outputs = (
            struct.Struct(f"{side.count}P").pack for side in (about.inputs, about.outputs)
        )

    def run(self, addresses: Iterable[int], strides: Any = None) -> list[Array]:
        outputs = [allocate() for allocate in self._allocators]
        read, written = self._pack_inputs(*addresses), self._pack_outputs(*map(addressof, map(_start_of, outputs)))
        workspace = _start_of(np.empty(self._workspace_bytes, np.uint8))
        if self._run(self._region.handle, read, strides, written, workspace, self._threads):
            raise last_failure()
        return outputs


def _picker(inputs: Sequence[Port], outputs: Sequence[Port], made: list[int]) -> Callable[[Sequence[Array]], Any]:
    """It picks a call's results from its inputs, followed by the arrays that it has made."""
    places, count = [], 0
    for port in outputs:
        is_made = made[count : count + 1] == [port.value]
        places.append(len(inputs) + count if is_made else [each.value for each in inputs].index(port.storage))
        count += is_made
    return operator.itemgetter(*places) if places else lambda _arrays: ()


class Function(Picture):
    """What `Graph.compile` gives. Threads may share it."""

    def __init__(
        self, handle: Handle, inputs: Sequence[Port], outputs: Sequence[Port], threads: int | None, *, checks: bool
    ) -> None:
        self._checks = checks
        self._region = Region(handle)
        workers = Threads(threads or len(os.sched_getaffinity(0)))
        self._bind = functools.lru_cache(functools.partial(_Bound, self._region, workers))
        self._inputs = {port.name: port for port in inputs}
        self._updated = set(self._region.description.updated.read())
        self._pick_results = _picker(inputs, outputs, self._region.description.outputs.read())
        # By the layouts of arrays that needed no conversion. A call with such arrays skips every check.
        self._known: dict[tuple[Any, ...], _Bound] = {}

    @property
    def kernel_count(self) -> int:
        return int(self._region.description.kernel_count)

    def to_dot(self) -> str:
        return str(call("region_dot", self._region.handle).decode())

    def __call__(self, /, *arrays: ArrayLike, **named: ArrayLike) -> Any:
        """Takes the inputs in their order or by name, and gives the one output, or else a tuple of them.

        A C-contiguous array is not copied. Arrays may share memory, also with one that the graph updates.
        """
        given: Sequence[Any] = self._in_order(arrays, named) if named or len(arrays) != len(self._inputs) else arrays
        if bound := recall(self._known, given):
            return self._pick_results((*given, *bound.run(map(addressof, map(_start_of, given)))))
        return self._run_with_checks(dict(zip(self._inputs, given, strict=True)))

    def _in_order(self, arrays: Sequence[ArrayLike], named: dict[str, ArrayLike]) -> list[ArrayLike]:
        given = dict(zip(self._inputs, arrays, strict=False)) | named
        if len(arrays) + len(named) != len(self._inputs) or given.keys() != self._inputs.keys():
            raise TypeError(f"gkfuse: expected the inputs {', '.join(self._inputs) or '()'}, each once")
        return [given[name] for name in self._inputs]

    def _run_with_checks(self, given: dict[str, ArrayLike]) -> Any:
        taken = {port.value: self._take(port, given[name]) for name, port in self._inputs.items()}
        self._require_updates_seen(given, taken)
        inputs = list(taken.values())
        bound = self._bind(tuple(array.shape for array in inputs))
        mismatches = self._mismatches()
        outputs = bound.run([array.ctypes.data for array in inputs], _strides_of(inputs))
        if self._mismatches() > mismatches:
            raise RuntimeError("gkfuse: the call differs from the interpreter; a warning names its reproducer")
        if not self._checks and all(x is y and x.flags.carray for x, y in zip(inputs, given.values(), strict=True)):
            remember(self._known, inputs, bound)
        return self._pick_results((*inputs, *outputs))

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
        if hasattr(given, "__dlpack__") and not isinstance(given, np.ndarray):
            # DLPack does not say whether memory may be written, so for an update its owner has to.
            given = (
                np.asarray(given) if port.value in self._updated and hasattr(given, "__array__") else as_array(given)
            )
        array = np.asarray(given)
        if array.dtype.name == "bfloat16" == port.dtype:
            given = array = array.view(wanted)
        if not (np.can_cast(array.dtype, wanted, "equiv") or (is_number and np.result_type(wanted, given) == wanted)):
            raise TypeError(f"gkfuse: expected the input '{port.name}' to be {port.dtype}, found {array.dtype}")
        if port.value in self._updated and not (_is_usable(given, port.dtype) and array.flags.writeable):
            raise ValueError(f"gkfuse: the graph updates '{port.name}', which must be a writable, aligned array")
        return np.require(given, wanted, ["A", "E"])
