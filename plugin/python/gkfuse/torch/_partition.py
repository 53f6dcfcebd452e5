"""Replaces as much of a graph as gkfuse takes by calls of regions.

The nodes go into one region for as long as they can. One that stays with PyTorch runs before that region, unless it
needs a result of it: then the region ends. Views and integers belong to neither side. Each repeats those that it needs,
so an output that is a view still shares its base's memory.
"""

import functools
import operator
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import fx

from gkfuse import UnsupportedError
from gkfuse.torch import _last_bits, _memory
from gkfuse.torch._call import compile_region
from gkfuse.torch._in_place import update_in_place
from gkfuse.torch._nodes import example_of, is_update, is_view, is_work, name_of
from gkfuse.torch._sizes import Sizes
from gkfuse.torch._translation import Input, Seconds, Settings, Translation

_DRAWS = "it draws from PyTorch's generator"


class _Copier:
    """Writes a graph for PyTorch to run. Views and integers are added where they are first needed."""

    def __init__(self, sizes: Sizes, integers: set[fx.Node]) -> None:
        self.graph = fx.Graph()
        self.copies: dict[fx.Node, fx.Node] = {}
        self.numbers: fx.Node | tuple[()] = ()
        self._sizes = sizes
        self._integers = integers

    def copy(self, node: fx.Node) -> fx.Node:
        if node not in self.copies and node in self._integers:
            evaluate = functools.lru_cache(self._sizes.evaluator(example_of(node)))
            self.copies[node] = self.graph.call_function(evaluate, (self.numbers,))
        if node not in self.copies:
            self.copies[node] = self.graph.node_copy(node, self.copy)
        return self.copies[node]


class _Partition:
    def __init__(self, module: fx.GraphModule, name: str, settings: Settings) -> None:
        self._module = module
        self._name = name
        self._settings = settings
        self._inputs = list(module.graph.find_nodes(op="placeholder"))
        self._sizes = Sizes(self._inputs)
        self._views: set[fx.Node] = set()
        self._integers: set[fx.Node] = set()
        self._delicate = _last_bits.approximations_of_integers(module.graph)
        self._reasons: dict[fx.Node, str | None] = {}
        self._steps: list[fx.Node | Translation] = []
        self._start_region()
        starts = _memory.starts_of_regions(module.graph) if name == "backward" else set()
        for node in module.graph.nodes:
            if node in starts:
                self._end_region()
            if node.op not in ("placeholder", "output"):
                self._place(node)
        self._end_region()

    def _start_region(self) -> None:
        self._region = Translation(self._name, self._sizes, self._settings, self._views)
        # What has to wait for the region: its nodes, views of them, and the inputs that it updates.
        self._pending: set[fx.Node] = set()

    def _end_region(self) -> None:
        if self._pending:
            self._steps.append(self._region)
            self._start_region()

    def _place(self, node: fx.Node) -> None:
        example = example_of(node)
        waits = not self._pending.isdisjoint(node.all_input_nodes)
        if isinstance(example, torch.SymInt) and self._sizes.knows(example):
            self._integers.add(node)
            return
        is_part = node.target is operator.getitem
        if is_view(node) and not waits and (not is_part or node.args[0] in self._views):
            self._views.add(node)
            return
        if node.op == "call_function" and (waits or not is_part):
            try:
                return self._take(node)
            except Exception as error:
                self._count([node], _DRAWS if _only_draws(node) else self._reason_from(error, name_of(node)))
        if waits or (_has_effect(node) and not _only_draws(node)):
            self._end_region()
        self._steps.append(node)
        return

    def _take(self, node: fx.Node) -> None:
        if node.target is operator.getitem and not node.users:
            return
        if node in self._delicate:
            raise UnsupportedError(_last_bits.REASON)
        self._region.add(node)
        self._pending.add(node)
        if is_view(node):
            self._views.add(node)
        if is_update(node):
            self._pending.add(node.all_input_nodes[0])

    def _reason_from(self, error: Exception, subject: str) -> str:
        """Anything but a refusal is a fault of ours, which must not stop the user's program."""
        if isinstance(error, ValueError):
            return str(error).removeprefix("gkfuse: ")
        self._settings.compiler.warn(f"{subject} stays with PyTorch after a fault in gkfuse; please report {error!r}")
        return "gkfuse failed to compile it"

    def _count(self, nodes: Iterable[fx.Node], reason: str | None) -> None:
        for node in filter(is_work, nodes):
            self._region.count(node, reason)
            self._reasons[node] = reason

    def _needed_by_pytorch(self) -> set[fx.Node]:
        open_nodes = list(self._module.graph.output_node().all_input_nodes)
        for step in self._steps:
            open_nodes += step.all_input_nodes if isinstance(step, fx.Node) else _inputs_of(step)
        needed: set[fx.Node] = set()
        while open_nodes:
            node = open_nodes.pop()
            if node not in needed and node in self._views:
                open_nodes += node.all_input_nodes
            needed.add(node)
        return needed - self._views

    def _unfused(self, region: Translation, outputs: list[fx.Node]) -> fx.GraphModule:
        """What the region replaces, with the same arguments and results as its call."""
        copier = _Copier(self._sizes, self._integers)
        copier.numbers = copier.graph.placeholder("numbers")
        for node in _inputs_of(region):
            copier.copies[node] = copier.graph.placeholder(node.name)
        for node in self._inputs:
            if isinstance(example_of(node), torch.SymInt | torch.SymFloat) and self._sizes.knows(example_of(node)):
                evaluate = self._sizes.evaluator(example_of(node))
                copier.copies[node] = copier.graph.call_function(evaluate, (copier.numbers,))
        for node in region.nodes:
            copier.copy(node)
        copier.graph.output([copier.copies[node] for node in outputs])
        return fx.GraphModule(self._module, copier.graph)

    def _call_of(self, region: Translation, outputs: list[fx.Node]) -> Callable[..., list[torch.Tensor]]:
        unfused = functools.cache(lambda: self._unfused(region, outputs))
        try:
            call = compile_region(region, outputs, self._sizes, unfused)
        except Exception as error:
            self._count(region.nodes, self._reason_from(error, f"a region of the {self._name} graph"))
            return lambda *arguments: unfused()(*arguments)
        self._count(region.nodes, None)
        return call

    def rewritten(self) -> fx.GraphModule:
        copier = _Copier(self._sizes, self._integers)
        graph = copier.graph
        for node in self._inputs:
            copier.copy(node)
        for node in self._inputs:
            if node.name.startswith("tangents") and isinstance(example_of(node), torch.Tensor):
                copier.copies[node] = graph.call_function(_in_memory, (copier.copies[node],))
        numbers = [
            copier.copy(node) if axis is None else graph.call_method("size", (copier.copy(node), axis))
            for node, axis in self._sizes.sources.values()
        ]
        copier.numbers = graph.call_function(tuple, (numbers,)) if numbers else ()
        needed = self._needed_by_pytorch()
        for step in self._steps:
            if isinstance(step, fx.Node):
                copy = copier.copy(step)
                if self._settings.seconds is not None and step in self._reasons:
                    copy.target = _timed(step.target, self._settings.seconds, (name_of(step), self._reasons[step]))
                continue
            outputs = [node for node in step.nodes if node in needed]
            if outputs or any(map(is_update, step.nodes)):
                results = graph.call_function(
                    self._call_of(step, outputs), (copier.numbers, *map(copier.copy, _inputs_of(step)))
                )
                for place, node in enumerate(outputs):
                    copier.copies[node] = graph.call_function(operator.getitem, (results, place))
        copier.copy(self._module.graph.output_node())
        graph.set_codegen(fx.graph._BoxedCodeGen())
        return fx.GraphModule(self._module, graph)


def _inputs_of(region: Translation) -> list[fx.Node]:
    return [port.node for port in region.ports if isinstance(port, Input)]


def _in_memory(gradient: torch.Tensor) -> torch.Tensor:
    """Autograd may hand over a tensor that only has a flag for being zero or negated. No guard looks at those."""
    if gradient._is_zerotensor():
        return torch.zeros(gradient.shape, dtype=gradient.dtype, device=gradient.device)
    return gradient.resolve_neg()


def _timed(op: Callable[..., Any], totals: Seconds, key: tuple[str, str | None]) -> Callable[..., Any]:
    def timed(*arguments: Any, **named: Any) -> Any:
        start = time.perf_counter()
        result = op(*arguments, **named)
        totals[key] += time.perf_counter() - start
        return result

    return timed


def _has_effect(node: fx.Node) -> bool:
    return node.op == "call_function" and (is_update(node) or node.is_impure())


def _only_draws(node: fx.Node) -> bool:
    """No region draws random numbers, so these keep their order wherever they run."""
    return not is_update(node) and torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def fuse(module: fx.GraphModule, name: str, settings: Settings) -> Callable[[list[Any]], Any]:
    """Takes a graph of AOTAutograd's, whose only updates are those of its inputs.

    The result empties its list of arguments, so that each saved tensor is freed after its last use.
    """
    update_in_place(module.graph)
    run: Any = functools.partial(_Partition(module, name, settings).rewritten().forward)
    run._boxed_call = True
    return run
