"""Builds a graph, with its types inferred on the way."""

import functools
import numbers
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_double, c_int32, c_int64, c_void_p, pointer
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gkfuse._api import Attribute, NodeDescription, Type, array_of, call
from gkfuse._compiler import Compiler, graph_compiler
from gkfuse._extent import Extent
from gkfuse._function import Array, Function, Port
from gkfuse._picture import Picture
from gkfuse._waiting import interruptibly

Operand: TypeAlias = "Value | float | Array | Extent"

# A graph takes the options that its compiler has when it is created.
_creation = threading.Lock()


def _binary(op: str, *, is_mirrored: bool = False) -> Callable[["Value", Operand], "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        return self.graph._apply(op, (other, self) if is_mirrored else (self, other), {})[0]

    return method


def _unary(op: str) -> Callable[["Value"], "Value"]:
    return lambda self: self.graph._apply(op, (self,), {})[0]


class Value:
    """A tensor of a graph. Python's signs work on it, and a number takes the type of the tensor beside it."""

    # Makes numpy leave `array * value` to this class.
    __array_ufunc__ = None

    def __init__(self, graph: "Graph", number: int) -> None:
        self.graph = graph
        self._number = number

    def _type(self) -> tuple[str, tuple[int, ...]]:
        found = Type()
        call("value_type", self.graph._handle, self._number, byref(found))
        return found.read()

    @property
    def dtype(self) -> str:
        return self._type()[0]

    @property
    def shape(self) -> tuple[Any, ...]:
        """A named extent is an Extent. Any other that is unknown is None, so that it cannot pass for a number."""
        return tuple(None if str(extent) == "?" else extent for extent in self.extents)

    @property
    def extents(self) -> tuple[int | Extent, ...]:
        """The shape, with an Extent for each that is unknown, whether or not it has a name."""
        names = os.fsdecode(call("value_shape", self.graph._handle, self._number)).strip("[]").split(",")
        return tuple(
            Extent("?" if names[axis] == "-1" else names[axis], f"%{self._number}.{axis}", self.graph)
            if extent == -1
            else extent
            for axis, extent in enumerate(self._type()[1])
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Value({self.dtype}{list(self.shape)})"

    def __bool__(self) -> bool:
        raise TypeError("gkfuse: a Value has no content until its graph runs; use ops.Select")

    __add__, __radd__ = _binary("Add"), _binary("Add", is_mirrored=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", is_mirrored=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", is_mirrored=True)
    __truediv__, __rtruediv__ = _binary("TrueDivide"), _binary("TrueDivide", is_mirrored=True)
    __floordiv__, __rfloordiv__ = _binary("FloorDivide"), _binary("FloorDivide", is_mirrored=True)
    __mod__, __rmod__ = _binary("Remainder"), _binary("Remainder", is_mirrored=True)
    __pow__, __rpow__ = _binary("Pow"), _binary("Pow", is_mirrored=True)
    __matmul__, __rmatmul__ = _binary("BatchMatMul"), _binary("BatchMatMul", is_mirrored=True)
    __and__, __rand__ = _binary("LogicalAnd"), _binary("LogicalAnd", is_mirrored=True)
    __or__, __ror__ = _binary("LogicalOr"), _binary("LogicalOr", is_mirrored=True)
    __lt__, __le__ = _binary("Less"), _binary("LessEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterEqual")
    __eq__, __ne__ = _binary("Equal"), _binary("NotEqual")  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = _unary("Neg"), _unary("Abs"), _unary("LogicalNot")
    __hash__ = object.__hash__


def _type_name(dtype: Any) -> str:
    return "bfloat16" if dtype == "bfloat16" else str(np.dtype(dtype).name)


def _with_unknowns(items: Sequence[Any]) -> list[Any]:
    return [-1 if item is None else item for item in items]


def _is_symbolic(items: Sequence[object]) -> bool:
    return any(isinstance(item, str | Extent) for item in items)


def _type_for_numbers(op: str, operands: Sequence[object]) -> str:
    """The first floating-point type, or else the first that is not bool. In `pixels / 256`, the number is no uint8."""
    dtypes = [x.dtype if isinstance(x, Value) else x.dtype.name for x in operands if isinstance(x, Value | np.ndarray)]
    dtypes += ["float32"] if op == "TrueDivide" else []
    dtypes += ["float64" if op in ("FloorDivide", "Remainder") else "float32" for x in operands if isinstance(x, float)]
    dtypes += ["int64" for x in operands if type(x) is int]
    return max(dtypes, key=lambda dtype: ("float" in dtype, dtype != "bool"), default="bool")


def _attribute(name: str, given: Any) -> Attribute:
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    if isinstance(given, type | np.dtype):
        given = _type_name(given)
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


class Graph(Picture):
    """Add inputs, apply the operators of `gkfuse.ops` to them, add outputs, and compile."""

    def __init__(
        self, name: str = "graph", *, fast_math: bool = False, check: bool = False, disabled_passes: Sequence[str] = ()
    ) -> None:
        """With `check`, each call is compared with the interpreter, and raises RuntimeError if it differs."""
        self._checks = check
        options = {
            "fast_math": str(int(fast_math)),
            "check": str(int(check)),
            "disabled_passes": ",".join(disabled_passes),
        }
        self._start(graph_compiler(), name, options)

    def _start(self, compiler: Compiler, name: str, options: dict[str, str]) -> None:
        with _creation:
            for option, text in options.items():
                call("compiler_set", compiler.handle, option, text)
            self._handle = call("graph_create", compiler.handle, name)
        weakref.finalize(self, call, "graph_destroy", self._handle).atexit = False  # type: ignore[misc]
        self._inputs: list[Port] = []
        self._outputs: list[Port] = []
        # What a host calls the operator and the node that the next operators come from.
        self._source: tuple[bytes | None, bytes | None] = (None, None)

    def input(self, name: str, shape: Sequence[int | str | Extent | None], dtype: DTypeLike = "float32") -> Value:
        """An extent may be a name, a formula such as "b*s", or -1 or None. The same kernels serve all its values."""
        self._require_unused(name)
        extents = _with_unknowns(shape)
        if _is_symbolic(extents):
            number = call("add_symbolic_input", self._handle, name, _type_name(dtype), ",".join(map(str, extents)))
        else:
            number = call("add_input", self._handle, name, Type.of(_type_name(dtype), extents))
        self._inputs.append(Port(name, _type_name(dtype), number, number))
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
        """As a saved graph for the `gkfuse` command, with the operators of your own that it needs."""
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
            return operand._number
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

    def _apply(self, op: str, operands: Sequence[object], attributes: dict[str, object]) -> list[Value]:
        listed = [item for given in attributes.values() if isinstance(given, list | tuple) for item in given]
        if any(isinstance(item, Extent) and item.graph is not self for item in (*listed, *attributes.values())):
            raise ValueError("gkfuse: the extent belongs to another graph")
        dtype = _type_for_numbers(op, operands)
        ids = array_of(c_int32, [self._number_of(operand, dtype) for operand in operands])
        settings = [_attribute(name, given) for name, given in attributes.items() if given is not None]
        node = NodeDescription(op.encode(), ids, len(ids), array_of(Attribute, settings), len(settings))
        node.source_op, node.source_name = self._source
        first = c_int32()
        count = call("apply", self._handle, byref(node), byref(first))
        return [Value(self, first.value + i) for i in range(count)]


def jit(formula: Callable[..., Value | Sequence[Value]]) -> Callable[..., Any]:
    """Turns a function of Values into one of arrays, which compiles for each new set of types and shapes."""

    @functools.lru_cache
    def compiled(*types: tuple[str, tuple[int, ...]]) -> Function:
        graph = Graph(getattr(formula, "__name__", "graph"))
        results = formula(*(graph.input(f"input{i}", shape, dtype) for i, (dtype, shape) in enumerate(types)))
        for result in results if isinstance(results, Sequence) else [] if results is None else [results]:
            graph.output(result)
        return graph.compile()

    @functools.wraps(formula)
    def run(*arrays: Array) -> Any:
        if not all(isinstance(array, np.ndarray | np.generic) for array in arrays):
            raise TypeError("gkfuse: expected numpy arrays, whose types are known")
        return compiled(*((array.dtype.name, array.shape) for array in arrays))(*arrays)

    return run
