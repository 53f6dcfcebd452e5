"""Translates ATen nodes, one by one, into the graph of a region."""

import inspect
import operator
from ctypes import c_int64
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx

from gkfuse import Extent, Graph, UnsupportedError, Value, ops
from gkfuse._api import call
from gkfuse._compiler import Compiler
from gkfuse.torch import _reals
from gkfuse.torch._aten import RULES, DynamicInteger, Result, dtype_name
from gkfuse.torch._call_sites import call_site_of
from gkfuse.torch._nodes import bytes_of, example_of, is_update, is_view, name_of
from gkfuse.torch._sizes import Size, Sizes, expression, typical
from gkfuse.torch._storage import Storage, is_dense

_TYPES = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_TYPES |= {torch.float16, torch.bfloat16, torch.float32, torch.float64}


# What PyTorch has spent on the operators that were left to it, by their name and the reason.
Seconds = dict[tuple[str, str | None], float]


@dataclass(frozen=True)
class Settings:
    compiler: Compiler
    # For the compiler.
    options: dict[str, str]
    disabled_operators: frozenset[str]
    # None without the option `profile`.
    seconds: Seconds | None


@dataclass(frozen=True)
class Input:
    node: fx.Node
    storage: Storage


def _is_only_put_back(node: fx.Node) -> bool:
    """A write through a view arrives as the view's new content, which a scatter then puts into a copy of the base."""
    return all(name_of(user) in ("slice_scatter", "select_scatter") and user.args[0] is not node for user in node.users)


def _leaves(example: Any) -> list[Any]:
    return list(example) if isinstance(example, list | tuple) else [example]


class Translation(Graph):
    """Its methods raise ValueError for what gkfuse does not take, and the graph then stays usable."""

    def __init__(self, name: str, sizes: Sizes, settings: Settings, views: set[fx.Node]) -> None:
        """`views` are those that each region may repeat, where it would otherwise take their results."""
        self._start(settings.compiler, settings.options, "graph_create", name)
        self._site = ("", "")
        self.name = name
        self._sizes = sizes
        self.settings = settings
        self._views = views
        self._values: dict[fx.Node, Any] = {}
        self._names: dict[Any, str] = {}
        self._stored: dict[fx.Node, tuple[Value, Storage]] = {}
        # In the order of the graph's inputs. An expression stands for an empty tensor of that length, which names it.
        self.ports: list[Input | Any] = []
        # In order, with the views that it repeats.
        self.nodes: list[fx.Node] = []

    def add(self, node: fx.Node) -> None:
        if node.target is operator.getitem:
            results = self._value_of(node.all_input_nodes[0])
            self._values[node] = results[node.args[1]]
        else:
            self._values[node] = self._translate(node)
        self.nodes.append(node)

    def give(self, node: fx.Node) -> Storage:
        if not is_dense(example_of(node)):
            raise UnsupportedError("a result of its region has gaps in memory")
        storage = Storage.of(example_of(node))
        self.output(storage.to_stored(self._values[node]))
        return storage

    def count(self, node: fx.Node, reason: str | None) -> None:
        """Enters it in the report."""
        call("set_call_site", self._handle, *call_site_of(node))
        traffic = sum(map(bytes_of, (node, *node.all_input_nodes)))
        call("count_operator", self._handle, name_of(node), reason, c_int64(traffic))

    def _call_site(self) -> tuple[str, str]:
        return self._site

    def _translate(self, node: fx.Node) -> Any:
        rule = RULES.get(node.target)
        if rule is None and name_of(node).startswith("_assert"):
            raise UnsupportedError("it is PyTorch's check of an argument, and may raise an error")
        if rule is None:
            raise UnsupportedError("gkfuse has no translation for it")
        if name_of(node) in self.settings.disabled_operators:
            raise UnsupportedError("an option leaves it out")
        wanted = self._wanted_results(node)
        operands = [self._real(x) if node.target in _reals.TAKERS else x for x in node.args]
        arguments, named = fx.node.map_aggregate((operands, node.kwargs), self._argument)
        results = [x if x is None else Result(self, dtype_name(x.dtype), self._shape(x), node) for x in wanted]
        is_single = isinstance(example_of(node), torch.Tensor)
        try:
            bound = inspect.signature(rule).bind(results[0] if is_single else results, *arguments, **named)
        except TypeError as error:
            raise UnsupportedError(f"gkfuse does not understand its arguments: {error}") from None
        self._source, self._site = (name_of(node).encode(), node.name.encode()), call_site_of(node)
        found = _leaves(rule(*bound.args, **bound.kwargs))
        values: list[Any] = [
            result and self._fitted(value, result) for value, result in zip(found, results, strict=True)
        ]
        if is_update(node):
            self._update(node.all_input_nodes[0], values[0])
        return values[0] if is_single else values

    def _wanted_results(self, node: fx.Node) -> list[torch.Tensor | None]:
        wanted = _leaves(example_of(node))
        if isinstance(example_of(node), list | tuple) and not is_view(node):
            used = {user.args[1] for user in node.users if user.users}
            wanted = [x if place in used else None for place, x in enumerate(wanted)]
        for result in (x for x in wanted if x is not None):
            self._require_plain(result)
            is_whole = is_dense(result) and expression(result.storage_offset()) == 0
            if not (is_whole or is_view(node) or is_update(node) or _is_only_put_back(node)):
                raise UnsupportedError("its result has gaps in memory")
        return wanted

    def _require_plain(self, example: Any) -> None:
        if isinstance(example, torch.SymFloat):
            raise UnsupportedError("it has a float that depends on a dynamic size")
        if not isinstance(example, torch.Tensor) or example.layout != torch.strided or example.is_nested:
            raise UnsupportedError("it has a value that is no plain tensor")
        if not example.is_cpu:
            raise UnsupportedError("it is on another device")
        if example.dtype not in _TYPES or example.is_neg() or example._is_zerotensor():
            raise UnsupportedError(f"gkfuse does not take this kind of {dtype_name(example.dtype)} tensor")
        if not all(map(self._sizes.knows, (*example.shape, *example.stride()))):
            raise UnsupportedError("a shape depends on the content of a tensor")
        if any(expression(size) == 0 for size in example.shape):
            raise UnsupportedError("it has an empty tensor")

    def _fitted(self, value: Value | None, result: Result) -> Value:
        if value is None:
            raise UnsupportedError("gkfuse does not give one of its results")
        shape = value.shape
        if len(shape) != len(result.shape) or any(
            a != b and (isinstance(a, int) or isinstance(b, int)) for a, b in zip(shape, result.shape, strict=True)
        ):
            value = ops.BroadcastTo(value, shape=result.shape)
        value = value.astype(result.dtype, copy=False)
        # An input's name means its content at the time, which a later update would change.
        return ops.Identity(value) if any(value is stored for stored, _ in self._stored.values()) else value

    def _update(self, target: fx.Node, value: Value) -> None:
        if target.op != "placeholder" or not is_dense(example_of(target)):
            raise UnsupportedError("it updates a tensor that has gaps in memory")
        stored, storage = self._stored[target]
        ops.Assign(stored, storage.to_stored(value))
        self._values[target] = storage.from_stored(stored)

    def _real(self, given: Any) -> Any:
        """A Value for a dynamic float, and anything else as it is."""
        example = example_of(given) if isinstance(given, fx.Node) else None
        if not isinstance(example, torch.SymFloat) or not self._sizes.knows(example):
            return given
        return _reals.real_value(self, expression(example), self._dynamic_integer)

    def _dynamic_integer(self, formula: Any, is_negative: bool = False) -> DynamicInteger:
        return DynamicInteger(self._sizes.polynomial(formula, self._name), self, is_negative=is_negative)

    def _argument(self, given: Any) -> Any:
        if not isinstance(given, fx.Node):
            return given
        example = example_of(given)
        if isinstance(example, Size) and self._sizes.knows(example):
            return self._extent(example)
        return self._value_of(given)

    def _value_of(self, node: fx.Node) -> Any:
        if node not in self._values and node in self._views:
            try:
                self.add(node)
            except ValueError:
                if not isinstance(example_of(node), torch.Tensor):
                    raise
        if node not in self._values:
            self._values[node] = self._take(node)
        return self._values[node]

    def _take(self, node: fx.Node) -> Value:
        example = example_of(node)
        self._require_plain(example)
        # PyTorch guards the strides of a graph's inputs, and only predicts those of its own operators' results.
        storage = Storage.of(example, may_repeat=node.op == "placeholder")
        shape = self._shape(example)
        stored = self.input(node.name, storage.stored(shape), dtype_name(example.dtype))
        self.ports.append(Input(node, storage))
        self._stored[node] = (stored, storage)
        value = storage.from_stored(stored)
        return ops.BroadcastTo(value, shape=shape) if storage.expanded else value

    def _shape(self, example: torch.Tensor) -> list[Any]:
        return [self._extent(size) for size in example.shape]

    def _extent(self, size: Size) -> int | Extent:
        if isinstance(size, int) or expression(size).is_Integer:
            return int(expression(size))
        return self._dynamic_integer(expression(size), is_negative=typical(size) < 0)

    def _name(self, formula: Any) -> str:
        if formula not in self._names:
            name = self._names[formula] = str(formula) if formula.is_Symbol else f"extent{len(self._names)}"
            self.input(f"length of {name}", [name, 0], "bool")
            self.ports.append(formula)
        return self._names[formula]
