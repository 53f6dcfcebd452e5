"""Turns a function of Values into one of arrays."""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gkfuse._function import as_array, recall, remember
from gkfuse._graph import Graph
from gkfuse._trees import Structure, flatten, rebuild
from gkfuse._value import Value

# By parameter, and then by axis: the name of an extent.
Dynamic = Mapping[str, Mapping[int, str]]


class _Input(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]
    is_number: bool = False

    def added_to(self, graph: Graph) -> Value:
        value = graph.input(self.name, self.shape, self.dtype)
        value.is_number = self.is_number
        return value


class _Setting(NamedTuple):
    """1 and True are equal, as are 0.0 and -0.0, but they mean different things."""

    content: Any
    text: str


def _is_array(x: object) -> bool:
    return isinstance(x, np.ndarray | np.generic) or hasattr(x, "__dlpack__")


def _may_change_unseen(x: object) -> bool:
    is_known_by_address = type(x).__hash__ in (None, object.__hash__)
    return is_known_by_address and not (x is None or x is ... or inspect.isroutine(x) or isinstance(x, type | np.ufunc))


def _compile(graph: Graph, results: Any) -> Callable[..., Any]:
    """What it gives has the structure of `results`."""
    if isinstance(results, Value):
        graph.output(results)
        return graph.compile()
    leaves: dict[str, Any] = {}
    structure = flatten(results, leaves, "")
    tensors = [x for x in leaves.values() if x is not None]
    for x in tensors:
        graph.output(x if isinstance(x, Value) else graph.constant(x))
    function = graph.compile()

    def run(*arrays: Any) -> Any:
        found = iter([function(*arrays)] if len(tensors) == 1 else function(*arrays))
        return rebuild(structure, (None if x is None else next(found) for x in leaves.values()))

    return run


class _Traced:
    """A function with the graphs that it has become."""

    def __init__(self, formula: Callable[..., Any], dynamic: Dynamic) -> None:
        self._formula = formula
        parameters = inspect.signature(formula).parameters
        if unknown := {name.split(".")[0] for name in dynamic} - parameters.keys():
            raise ValueError(f"gkfuse: `dynamic` names '{min(unknown)}', which is no parameter of the function")
        self._names = [name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._dynamic = dynamic
        # The function has asked for the value of a float, as `if` does.
        self._reads_floats = False
        self._compiled = functools.lru_cache(self._trace)
        # By the layouts of the arguments, where all were arrays.
        self.known: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def _describe(self, name: str, x: Any) -> _Input | _Setting:
        if isinstance(x, float) and not self._reads_floats:
            return _Input(name, np.dtype("float64"), (), is_number=True)
        if isinstance(x, np.matrix | np.ma.MaskedArray) or (not _is_array(x) and _may_change_unseen(x)):
            raise TypeError(f"gkfuse: expected '{name}' to be a plain array or a constant, found a {type(x).__name__}")
        if isinstance(x, float) or not _is_array(x):
            return _Setting(x, repr(x))
        array = as_array(x)
        shape: list[int | str] = list(array.shape)
        for axis, extent in self._dynamic.get(name, {}).items():
            shape[axis] = extent
        return _Input(name, array.dtype, tuple(shape))

    def _trace(self, positional: int, structure: Structure, *kinds: _Input | _Setting) -> Callable[..., Any]:
        graph = Graph(getattr(self._formula, "__name__", "graph"))
        graph._is_traced = True
        arguments = rebuild(structure, (x.content if isinstance(x, _Setting) else x.added_to(graph) for x in kinds))
        first = [arguments.pop(name) for name in list(arguments)[:positional]]
        return _compile(graph, self._formula(*first, **arguments))

    def _function_for(self, positional: int, structure: Structure, leaves: dict[str, Any]) -> Any:
        """With the arguments that it takes. It fixes floats, and then extents, if the function has to know them."""
        kinds = list(map(self._describe, leaves, leaves.values()))
        try:
            function = self._compiled(positional, structure, *kinds)
        except (TypeError, ValueError) as error:
            reads_floats, dynamic = self._reads_floats, self._dynamic
            if any(isinstance(kind, _Input) and kind.is_number for kind in kinds):
                self._reads_floats = True
            elif dynamic:
                self._dynamic = {}
            else:
                raise
            try:
                found = self._function_for(positional, structure, leaves)
            except Exception:
                self._reads_floats, self._dynamic = reads_floats, dynamic
                raise
            if reads_floats == self._reads_floats:
                warnings.warn(f"gkfuse: the function is compiled for each shape, because: {error}", stacklevel=4)
            return found
        return function, [x for x, kind in zip(leaves.values(), kinds, strict=True) if isinstance(kind, _Input)]

    def call(self, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        names = [*self._names, *(f"input{place}" for place in range(len(self._names), len(positional)))]
        leaves: dict[str, Any] = {}
        structure = flatten(dict(zip(names, positional, strict=False)) | named, leaves, "")
        if any(isinstance(x, Value) for x in leaves.values()):  # Another function is being traced.
            return self._formula(*positional, **named)
        function, inputs = self._function_for(len(positional), structure, leaves)
        if not named and all(type(argument) is np.ndarray for argument in positional):
            remember(self.known, positional, function)
        return function(*inputs)


def jit(formula: Callable[..., Any] | None = None, *, dynamic: Dynamic | None = None) -> Any:
    """Compiles a function for each new set of types and shapes, and of arguments that are neither arrays nor floats.

    Args:
        formula: It gets a Value for each array. Its arguments and results may be in tuples, lists and dicts.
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
