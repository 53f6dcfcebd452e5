"""Builds a graph, with its types inferred on the way."""

import contextlib
import ctypes
import inspect
import numbers
import os
import threading
import traceback
import weakref
from collections.abc import Iterator, Sequence
from ctypes import byref, c_double, c_int32, c_int64, c_void_p, pointer
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gkfuse._api import Attribute, NodeDescription, Type, VisitPort, array_of, call
from gkfuse._compiler import Compiler, graph_compiler
from gkfuse._extent import Extent
from gkfuse._function import Array, Function, Port, stored_type
from gkfuse._picture import Picture
from gkfuse._value import Value, type_name
from gkfuse._waiting import interruptibly

# A graph takes the options that its compiler has when it is created.
_creation = threading.Lock()
_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (__file__, np.__file__))


def _users_line() -> str:
    frames = traceback.walk_stack(inspect.currentframe())
    frame, line = next((each for each in frames if not each[0].f_code.co_filename.startswith(_LIBRARIES)), (None, 0))
    return f"{Path(frame.f_code.co_filename).name}:{line}".encode(errors="replace").decode() if frame else ""


def _with_unknowns(items: Sequence[Any]) -> list[Any]:
    return [-1 if item is None else item for item in items]


def _is_symbolic(items: Sequence[object]) -> bool:
    return any(isinstance(item, str | Extent) for item in items)


def _type_for_numbers(op: str, operands: Sequence[object]) -> str:
    """The first floating-point type, or else the first that is not bool. In `pixels / 256`, the number is no uint8."""
    operands = [0.0 if isinstance(x, Value) and x.is_number else x for x in operands]
    dtypes = [x.dtype if isinstance(x, Value) else x.dtype.name for x in operands if isinstance(x, Value | np.ndarray)]
    dtypes += ["float32"] if op == "TrueDivide" else []
    dtypes += ["float64" if op in ("FloorDivide", "Remainder") else "float32" for x in operands if isinstance(x, float)]
    dtypes += ["int64" for x in operands if type(x) is int]
    return max(dtypes, key=lambda dtype: ("float" in dtype, dtype != "bool"), default="bool")


def _attribute(name: str, given: Any) -> Attribute:
    if isinstance(given, Value):
        raise TypeError(f"gkfuse: the attribute '{name}' must be known before the graph runs, and a Value is not")
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    if isinstance(given, type | np.dtype):
        given = type_name(given)
    if isinstance(given, float):
        return Attribute(name.encode(), real=pointer(c_double(given)))
    if isinstance(given, list | tuple) and None in given and name not in ("shape", "size", "input_size"):
        raise ValueError(f"gkfuse: '{name}' holds None; for a length that is not known yet, use a Value's extents")
    items = _with_unknowns(given) if isinstance(given, list | tuple) else [given]
    if all(isinstance(item, numbers.Integral) and -(2**63) <= int(item) < 2**63 for item in items):
        return Attribute(name.encode(), integers=array_of(c_int64, items), integer_count=len(items))
    if isinstance(given, list | tuple | Extent) and _is_symbolic(items):
        given = ",".join(item.formula if isinstance(item, Extent) else str(item) for item in items)
    return Attribute(name.encode(), text=str(given).encode())


def _options(fast_math: bool, check: bool, disabled_passes: Sequence[str]) -> dict[str, str]:
    return {"fast_math": str(int(fast_math)), "check": str(int(check)), "disabled_passes": ",".join(disabled_passes)}


class Graph(Picture):
    """Add inputs, apply the operators of `gkfuse.ops` to them, add outputs, and compile."""

    # `jit` builds it from code that takes each extent for a number, and so must not get a guess about one.
    _is_traced = False

    def __init__(
        self, name: str = "graph", *, fast_math: bool = False, check: bool = False, disabled_passes: Sequence[str] = ()
    ) -> None:
        """With `check`, each call is compared with the interpreter, and raises RuntimeError if it differs."""
        self._checks = check
        self._start(graph_compiler(), _options(fast_math, check, disabled_passes), "graph_create", name)

    def _start(self, compiler: Compiler, options: dict[str, str], constructor: str, argument: str) -> None:
        with _creation:
            for option, text in options.items():
                call("compiler_set", compiler.handle, option, text)
            self._handle = call(constructor, compiler.handle, argument)
        weakref.finalize(self, call, "graph_destroy", self._handle).atexit = False  # type: ignore[misc]
        self._inputs: list[Port] = []
        self._outputs: list[Port] = []
        self._scopes: list[str] = []
        # What a host calls the operator and the node that the next operators come from.
        self._source: tuple[bytes | None, bytes | None] = (None, None)
        # By name: the first content that a file gives for inputs which its graph updates.
        self.weights: dict[str, Array] = {}

    @property
    def inputs(self) -> dict[str, Value]:
        return {port.name: Value(self, port.value) for port in self._inputs}

    @property
    def outputs(self) -> list[Value]:
        return [Value(self, port.value) for port in self._outputs]

    @contextlib.contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Names the part of the model that is built within it, for pictures, errors and kernels. Scopes nest."""
        self._scopes.append(name)
        try:
            yield
        finally:
            self._scopes.pop()

    def input(self, name: str, shape: Sequence[int | str | Extent | None], dtype: DTypeLike = "float32") -> Value:
        """An extent may be a name, a formula such as "b*s", or -1 or None. The same kernels serve all its values."""
        self._require_unused(name)
        extents = _with_unknowns(shape)
        if _is_symbolic(extents):
            number = call("add_symbolic_input", self._handle, name, type_name(dtype), ",".join(map(str, extents)))
        else:
            number = call("add_input", self._handle, name, Type.of(type_name(dtype), extents))
        self._inputs.append(Port(name, type_name(dtype), number, number))
        return Value(self, number)

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """The data is copied."""
        if dtype == "bfloat16":
            return self._apply("Cast", (self.constant(data),), {"dst_type": dtype})[0]
        array = np.asarray(data, dtype)
        array = np.require(array, array.dtype.newbyteorder("="), "C")
        described = Type.of(array.dtype.name, array.shape)
        return Value(self, call("add_constant", self._handle, described, c_void_p(array.ctypes.data)))

    def output(self, value: Value, name: str | None = None) -> None:
        number = self._number_of(value, "")
        if name is None:
            call("add_output", self._handle, number)
        else:
            self._require_unused(name)
            call("add_named_output", self._handle, name, number)
        self._outputs.append(Port(name or "", value.dtype, number, call("value_storage", self._handle, number)))

    def compile(self, *, threads: int | None = None) -> Function:
        """By default it runs on all processors. Results do not depend on how many."""
        if threads is not None and threads < 1:
            raise ValueError(f"gkfuse: expected at least one thread, found {threads}")
        handle = interruptibly(lambda: call("compile", self._handle))
        return Function(handle, self._inputs, self._outputs, threads, checks=self._checks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a saved graph for the `gkfuse` command, with its `weights` as they are now, and your own operators."""
        for name, weight in self.weights.items():
            value = self.inputs[name]
            content = np.ascontiguousarray(np.broadcast_to(weight, value.shape), stored_type(value.dtype))
            call("declare_expected", self._handle, value._number, ctypes.c_void_p(content.ctypes.data))
        call("graph_save", self._handle, os.fspath(path))

    def to_dot(self) -> str:
        return str(call("graph_dot", self._handle).decode())

    def _require_unused(self, name: str) -> None:
        if not name or any(port.name == name for port in self._inputs + self._outputs):
            raise ValueError(f"gkfuse: expected a name that is new to the graph, found '{name}'")

    def _number_of(self, operand: object, dtype: str) -> int:
        if isinstance(operand, Value):
            if operand.graph is not self:
                raise ValueError("gkfuse: the value belongs to another graph")
            return operand.astype(dtype)._number if operand.is_number and "float" in dtype else operand._number
        if dtype and isinstance(operand, Extent):
            count = self._apply("ElementCount", (), {"shape": operand})[0]
            return self._apply("Cast", (count,), {"dst_type": dtype})[0]._number
        if dtype and isinstance(operand, int | float) and "float" in dtype:
            return int(call("add_number", self._handle, dtype, c_double(operand)))
        if type(operand) is int and "int" in dtype and not np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max:
            raise ValueError(f"gkfuse: {operand} is no {dtype}")
        if dtype and isinstance(operand, int | np.ndarray | np.generic):
            return self.constant(operand, dtype if isinstance(operand, int) else None)._number
        raise TypeError(f"gkfuse: expected a tensor, found {operand!r}; attributes are given by name")

    def _call_site(self) -> tuple[str, str]:
        return ".".join(self._scopes), _users_line()

    def _apply(self, op: str, operands: Sequence[object], attributes: dict[str, object]) -> list[Value]:
        listed = [item for given in attributes.values() if isinstance(given, list | tuple) for item in given]
        if any(isinstance(item, Extent) and item.graph is not self for item in (*listed, *attributes.values())):
            raise ValueError("gkfuse: the extent belongs to another graph")
        dtype = _type_for_numbers(op, operands)
        ids = array_of(c_int32, [self._number_of(operand, dtype) for operand in operands])
        settings = [_attribute(name, given) for name, given in attributes.items() if given is not None]
        node = NodeDescription(op.encode(), ids, len(ids), array_of(Attribute, settings), len(settings))
        node.source_op, node.source_name = self._source
        call("set_call_site", self._handle, *self._call_site())
        first = c_int32()
        count = call("apply", self._handle, byref(node), byref(first))
        return [Value(self, first.value + i) for i in range(count)]


def load(
    path: str | os.PathLike[str], *, fast_math: bool = False, check: bool = False, disabled_passes: Sequence[str] = ()
) -> Graph:
    """Reads a saved graph, kernel JSON or MindIR. The options are those of Graph."""
    graph = Graph.__new__(Graph)
    graph._checks = check
    graph._start(graph_compiler(), _options(fast_math, check, disabled_passes), "graph_load", os.fspath(path))
    found: list[tuple[str, int, bool, int | None]] = []
    call("graph_ports", graph._handle, VisitPort(lambda _context, port: found.append(port.contents.read())), None)
    for name, number, is_output, content in found:
        value = Value(graph, number)
        storage = call("value_storage", graph._handle, number)
        (graph._outputs if is_output else graph._inputs).append(Port(name, value.dtype, number, storage))
        if content:
            weight = graph.weights[name] = np.empty(value.shape, stored_type(value.dtype))
            ctypes.memmove(weight.ctypes.data, content, weight.nbytes)
    return graph
