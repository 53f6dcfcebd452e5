"""A tensor of a graph, which behaves as an array of numpy's does. The functions behind it are in `_numpy`."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from ctypes import byref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gkfuse._api import Type, UnsupportedError, call
from gkfuse._extent import Extent

if TYPE_CHECKING:
    from gkfuse._graph import Graph

Operand: TypeAlias = "Value | float | NDArray[Any] | Extent"

# By numpy's name for each. Indexing is "getitem" and "setitem", and `**` is "pow_sign".
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def type_name(dtype: Any) -> str:
    return _name_of(str(dtype) if isinstance(dtype, str) else dtype)


@functools.cache
def _name_of(dtype: Any) -> str:
    return "bfloat16" if str(dtype) == "bfloat16" else str(np.dtype(dtype).name)


class DType(str):
    """A type's name, which also equals numpy's type of that name."""

    def __eq__(self, other: object) -> bool:
        try:
            return isinstance(other, str | type | np.dtype) and str(self) == type_name(other)
        except TypeError:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __getattr__(self, name: str) -> Any:
        if name not in ("itemsize", "kind", "name", "type"):
            raise AttributeError(name)
        return getattr(np.dtype(str(self)), name)


def _method(name: str) -> Callable[..., Any]:
    def method(self: "Value", *arguments: Any, **named: Any) -> Any:
        return FUNCTIONS[name](self, *arguments, **named)

    method.__doc__ = f"As numpy.{name}."
    return method


def _mirrored(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda self, other: FUNCTIONS[name](other, self)


def _augmented(name: str) -> Callable[["Value", Operand], "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        result = FUNCTIONS[name](self, other)
        if self.is_number or (self.ndim == 0 and not self._is_input()):  # In numpy it is a scalar, which cannot change.
            return result
        if "float" in result.dtype and "float" not in self.dtype:
            raise TypeError(f"gkfuse: {name} gives {result.dtype}, which cannot be stored in {self}")
        self[...] = result
        return self

    return method


def _sign(name: str) -> tuple[Callable[["Value", Operand], "Value"], ...]:
    return _method(name), _mirrored(name), _augmented(name)


@dataclass
class View:
    """How a Value lies in the memory of another, as it would in numpy."""

    base: "Value"
    # Makes the view from its base, and the base's new content from the view's. None where numpy may have made a copy.
    read: Callable[["Value"], "Value"] | None
    write: Callable[["Value", "Value"], "Value"] | None
    # How often the memory had been written when the view was last read.
    writes: int


_UNCERTAIN = "gkfuse: numpy may or may not copy in a reshape, so a write to it or its base is ambiguous; copy() it"


class Value:
    """A tensor of a graph. Python's signs, indexing, and numpy's methods and functions work on it."""

    def __init__(self, graph: "Graph", number: int) -> None:
        self.graph = graph
        self._id: int | None = number
        # It stands for a Python float, and so takes the type of the tensor beside it.
        self.is_number = False
        self._view: View | None = None
        self._writes = 0

    def _owner(self) -> "Value":
        return self._view.base._owner() if self._view else self

    def _is_input(self) -> bool:
        return any(port.value == self._id for port in self.graph._inputs) and not self._view

    @property
    def _number(self) -> int:
        """Of its present content, in the graph."""
        view = self._view
        if view and view.writes != self._owner()._writes:
            self._id, view.writes = view.read(view.base)._number if view.read else None, self._owner()._writes
        if self._id is None:
            raise UnsupportedError(_UNCERTAIN)
        return self._id

    def _write(self, content: "Value") -> None:
        """Every name and view of its memory then has the new content, and so has the caller's array."""
        view, owner = self._view, self._owner()
        if view and view.write:
            return view.base._write(view.write(view.base, content))
        if view and (view.read or owner._is_input()):
            raise UnsupportedError("gkfuse: a broadcast cannot be written" if view.read else _UNCERTAIN)
        if view:
            owner._id, self._view = None, None
        if self._is_input():
            self.graph._apply("Assign", (self, content), {})
        else:
            self._id = (content.copy() if content._view or content._is_input() else content)._number
        self._writes = owner._writes = owner._writes + 1
        return None

    def _type(self) -> tuple[str, tuple[int, ...]]:
        found = Type()
        call("value_type", self.graph._handle, self._number, byref(found))
        return found.read()

    @functools.cached_property
    def dtype(self) -> DType:
        return DType(self._type()[0])

    @property
    def shape(self) -> tuple[Any, ...]:
        """A named extent is an Extent. So is any other that is unknown under `jit`; elsewhere that is None."""
        return tuple(None if str(extent) == "?" and not self.graph._is_traced else extent for extent in self.extents)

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

    @functools.cached_property
    def ndim(self) -> int:
        return len(self._type()[1])

    @property
    def size(self) -> Any:
        return math.prod(self.extents)

    @property
    def T(self) -> "Value":
        return self.transpose()

    @property
    def mT(self) -> "Value":
        return self.swapaxes(-1, -2)

    def __repr__(self) -> str:
        return f"Value({self.dtype}{list(self.shape)})"

    def _lacks_content(self, *_arguments: object, **_named: object) -> NoReturn:
        raise TypeError(
            "gkfuse: a Value has no content until its graph runs. Use numpy.where in place of `if`, and "
            "numpy.zeros_like(value, shape=...) for an array that is to hold Values"
        )

    __bool__ = __int__ = __float__ = __array__ = _lacks_content

    def __str__(self) -> str:
        return self._lacks_content() if self.is_number else repr(self)

    def __hash__(self) -> int:
        return self._lacks_content() if self.is_number else id(self)

    def __copy__(self, *_memo: object) -> "Value":
        return self.copy()

    __deepcopy__ = __copy__

    def __len__(self) -> int:
        if not isinstance(length := self.extents[0] if self.ndim else None, int):
            raise TypeError(f"gkfuse: {self} has no fixed length; see its extents")
        return length

    def __iter__(self) -> Iterator["Value"]:
        return (self[place] for place in range(len(self)))

    def __array_function__(self, function: Callable[..., Any], _types: Any, arguments: Any, named: Any) -> Any:
        # numpy.emath has the same names, for functions that turn complex.
        if function.__name__ not in FUNCTIONS or getattr(function, "__module__", "").endswith("math"):
            raise UnsupportedError(f"gkfuse: {function.__name__} does not work on a Value; see gkfuse.ops")
        return FUNCTIONS[function.__name__](*arguments, **named)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **named: Any) -> Any:
        if method != "__call__" or named:
            unknown = f"its argument '{min(named)}'" if method == "__call__" else f"its method '{method}'"
            raise UnsupportedError(f"gkfuse: on a Value, {ufunc.__name__} lacks {unknown}")
        return self.__array_function__(ufunc, (), operands, {})

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Value":
        if type_name(dtype) == self.dtype and not (copy or self.is_number):
            return self
        source = Value(self.graph, self._number)  # Even a number is cast from its own type.
        return self.graph._apply("Cast", (source,), {"dst_type": type_name(dtype)})[0]

    def reshape(self, *shape: Any) -> "Value":
        return FUNCTIONS["reshape"](self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> "Value":
        return FUNCTIONS["transpose"](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> "Value":
        return self.ravel().copy()

    all, any, argmax, argmin = map(_method, ("all", "any", "argmax", "argmin"))
    sum, prod, mean, var, std, max, min = map(_method, ("sum", "prod", "mean", "var", "std", "max", "min"))
    cumsum, cumprod, argsort, clip, round, dot = map(_method, ("cumsum", "cumprod", "argsort", "clip", "round", "dot"))
    copy, ravel, repeat, squeeze, swapaxes, take = map(
        _method, ("copy", "ravel", "repeat", "squeeze", "swapaxes", "take")
    )

    __getitem__, __setitem__ = _method("getitem"), _method("setitem")
    __add__, __radd__, __iadd__ = _sign("add")
    __sub__, __rsub__, __isub__ = _sign("subtract")
    __mul__, __rmul__, __imul__ = _sign("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _sign("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _sign("floor_divide")
    __mod__, __rmod__, __imod__ = _sign("remainder")
    __pow__, __rpow__, __ipow__ = _sign("pow_sign")
    __matmul__, __rmatmul__, __imatmul__ = _sign("matmul")
    __and__, __rand__, __iand__ = _sign("bitwise_and")
    __or__, __ror__, __ior__ = _sign("bitwise_or")
    __xor__, __rxor__, __ixor__ = _sign("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _sign("left_shift")
    __rshift__, __rrshift__, __irshift__ = _sign("right_shift")
    __lt__, __le__, __gt__, __ge__ = map(_method, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__ = _method("equal"), _method("not_equal")
    __neg__, __pos__, __abs__, __invert__ = map(_method, ("negative", "positive", "absolute", "invert"))
