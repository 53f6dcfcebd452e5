"""Turns a function of Values into one of arrays."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkfuse._function import Function, as_array, recall, remember
from gkfuse._graph import Graph
from gkfuse._value import Value

# By parameter, and then by axis: the name of an extent.
Dynamic = Mapping[str, Mapping[int, str]]


class _Input(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    is_number: bool = False


class _Setting(NamedTuple):
    """1 and True are equal, but mean different things."""

    kind: type
    content: Any


_FLOAT = _Input(np.dtype("float64"), (), is_number=True)


def _is_array(argument: object) -> bool:
    return isinstance(argument, np.ndarray | np.generic) or hasattr(argument, "__dlpack__")


class _Traced:
    """A function with the graphs that it has become."""

    def __init__(self, formula: Callable[..., Any], dynamic: Dynamic) -> None:
        self._formula = formula
        parameters = inspect.signature(formula).parameters
        if unknown := dynamic.keys() - parameters.keys():
            raise ValueError(f"gkfuse: `dynamic` names '{min(unknown)}', which is no parameter of the function")
        self._names = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._dynamic = dynamic
        # The function has asked for the value of a float, as `if` does.
        self._reads_floats = False
        self._compiled = functools.lru_cache(self._compile)
        # By the layouts of the arguments, where all were arrays.
        self.known: dict[tuple[Any, ...], Function] = {}

    def _describe(self, name: str, argument: Any) -> _Input | _Setting:
        if type(argument) is float and not self._reads_floats:
            return _FLOAT
        if isinstance(argument, list | dict | set):
            raise TypeError(f"gkfuse: expected '{name}' to be an array, a number or a tuple, found {argument!r}")
        if not _is_array(argument):
            return _Setting(type(argument), argument)
        array = as_array(argument)
        shape: list[int | str] = list(array.shape)
        for axis, extent in self._dynamic.get(name, {}).items():
            shape[axis] = extent
        return _Input(array.dtype, tuple(shape))

    def _compile(self, positional: int, names: tuple[str, ...], *kinds: _Input | _Setting) -> Function:
        graph = Graph(getattr(self._formula, "__name__", "graph"))
        arguments = []
        for name, kind in zip(names, kinds, strict=True):
            arguments.append(kind.content if isinstance(kind, _Setting) else graph.input(name, kind.shape, kind.dtype))
            if isinstance(kind, _Input):
                arguments[-1].is_number = kind.is_number
        named = dict(zip(names[positional:], arguments[positional:], strict=True))
        results = self._formula(*arguments[:positional], **named)
        for result in results if isinstance(results, Sequence) else [] if results is None else [results]:
            graph.output(result if isinstance(result, Value) else graph.constant(result))
        return graph.compile()

    def call(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        unnamed = (f"input{place}" for place in range(len(self._names), len(positional)))
        names, arguments = (*self._names[: len(positional)], *unnamed, *named), (*positional, *named.values())
        kinds = list(map(self._describe, names, arguments))
        try:
            function = self._compiled(len(positional), names, *kinds)
        except TypeError:
            if not any(kind is _FLOAT for kind in kinds):
                raise
            self._reads_floats = True
            return self.call(positional, named)
        if not named and all(type(argument) is np.ndarray for argument in positional):
            remember(self.known, positional, function)
        return function(*(x for x, kind in zip(arguments, kinds, strict=True) if isinstance(kind, _Input)))


def jit(formula: Callable[..., Any] | None = None, *, dynamic: Dynamic | None = None) -> Any:
    """Compiles a function for each new set of types and shapes, and of arguments that are neither arrays nor floats.

    Args:
        formula: It gets a Value for each array, and gives a Value or a tuple of them.
        dynamic: The axes whose length may change without a new compilation, as in `{"x": {0: "batch"}}`.
    """
    if formula is None:
        return functools.partial(jit, dynamic=dynamic)
    traced = _Traced(formula, dynamic or {})

    @functools.wraps(formula)
    def run(*positional: Any, **named: Any) -> Any:
        function = None if named else recall(traced.known, positional)
        return function(*positional) if function else traced.call(positional, named)

    return run
