"""Runs a compiled region on PyTorch's tensors and threads."""

import ctypes
import functools
import struct
import threading
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx
from torch.autograd import profiler

from gkfuse._api import LIBRARIES, Threads, call, function, last_failure
from gkfuse._function import Region, bind
from gkfuse._waiting import interruptibly
from gkfuse.torch._nodes import example_of, is_update, is_work, name_of
from gkfuse.torch._sizes import Numbers, Sizes
from gkfuse.torch._storage import Storage
from gkfuse.torch._translation import Input, Translation

# It skips the dispatcher, and takes a third of the time of torch.empty_strided.
_allocate = torch._C._dynamo.guards._empty_strided_cpu
_run_region = function("region_run")
# In the profiler, a region is named after so many of its operators.
_NAMED_OPERATORS = 4


@functools.cache
def _threads(count: int) -> Any:
    """A reference to a gkfuse_threads."""
    run = ctypes.CDLL(str(LIBRARIES / "libgkfuse_torch.so")).gkfuse_torch_run
    parallel_for = ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libtorch_cpu.so")).torch_parallel_for
    return byref(Threads(count, ctypes.cast(run, c_void_p), ctypes.cast(parallel_for, c_void_p)))


class _Workspace(threading.local):
    """All regions of a thread share one. Fresh memory would cost a page fault for every 4 KB of each call."""

    size = -1
    address = c_void_p()

    def grow(self, size: int) -> None:
        self.size, self._tensor = -1, None  # The old one is freed first.
        self._tensor = _allocate((size + 1,), (1,), torch.uint8)
        self.size, self.address = size, c_void_p(self._tensor.data_ptr())


_workspace = _Workspace()


class _Port:
    """A tensor at the region's edge."""

    def __init__(self, node: fx.Node, storage: Storage, sizes: Sizes) -> None:
        example = example_of(node)
        self.storage = storage
        self.dtype = example.dtype
        self.is_guarded = node.op == "placeholder"
        self._shape, self._strides = ([sizes.evaluator(x) for x in each] for each in (example.shape, example.stride()))

    def layout(self, numbers: Numbers) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        """The shape, and the strides if they leave no gaps."""
        shape, strides = (tuple(size(numbers) for size in each) for each in (self._shape, self._strides))
        return shape, strides if self.storage.is_dense(shape, strides) else None


@dataclass(frozen=True)
class _Bound:
    """All that follows from the sizes of one call."""

    region: Region
    strides: list[tuple[int, ...] | None]
    # For the inputs that PyTorch has only predicted: the place, the shape and the type.
    predictions: list[tuple[int, tuple[int, ...], torch.dtype]]
    outputs: list[tuple[tuple[int, ...], Any, torch.dtype]]
    # For a number of threads: those threads, and the bytes of workspace that they need.
    resources: Callable[[int], tuple[Any, int]]

    def predicts(self, inputs: Sequence[Tensor]) -> bool:
        return all((inputs[i].shape, inputs[i].dtype) == (shape, dtype) for i, shape, dtype in self.predictions)


class _Call:
    def __init__(
        self, translation: Translation, outputs: list[fx.Node], sizes: Sizes, unfused: Callable[[], fx.GraphModule]
    ) -> None:
        self._unfused = unfused
        self._warn = translation.settings.compiler.warn
        ports = translation.ports
        self._inputs = [_Port(port.node, port.storage, sizes) for port in ports if isinstance(port, Input)]
        self._lengths = {
            place: sizes.evaluator(port) for place, port in enumerate(ports) if not isinstance(port, Input)
        }
        self._outputs = [_Port(node, translation.give(node), sizes) for node in outputs]
        targets = {node.args[0] for node in translation.nodes if is_update(node)}
        self._is_updated = [port.node in targets for port in ports if isinstance(port, Input)]
        self._region = Region(interruptibly(lambda: call("fuse_whole", translation._handle)))
        operators = dict.fromkeys(name_of(node) for node in translation.nodes if is_work(node))
        self._name = "gkfuse::" + "_".join([translation.name, *list(operators)[:_NAMED_OPERATORS]])
        self._pack_inputs, self._pack_outputs = (struct.Struct(f"{len(side)}P").pack for side in (ports, outputs))
        self._bound = functools.lru_cache(self._bind)

    def _bind(self, numbers: Numbers) -> _Bound | None:
        """None if the kernels do not give what PyTorch expects for these sizes."""
        layouts = [port.layout(numbers) for port in self._inputs]
        shapes = [tuple(port.storage.stored(shape)) for port, (shape, _) in zip(self._inputs, layouts, strict=True)]
        lengths = [(place, length(numbers)) for place, length in self._lengths.items()]
        for place, length in lengths:
            shapes.insert(place, (length, 0))
        try:
            region = bind(self._region, tuple(shapes))
        except ValueError:
            return None
        outputs = [(*port.layout(numbers), port.dtype) for port in self._outputs]
        for place, (port, (shape, strides, _)) in enumerate(zip(self._outputs, outputs, strict=True)):
            if strides is None or list(region.description.output_types[place].read()[1]) != port.storage.stored(shape):
                return None
        predictions = [
            (place, layouts[place][0], port.dtype) for place, port in enumerate(self._inputs) if not port.is_guarded
        ]
        resources = functools.cache(lambda count: (_threads(count), call("region_workspace", region.handle, count)))
        return _Bound(region, [strides for _, strides in layouts], predictions, outputs, resources)

    def _run(self, bound: _Bound, inputs: Sequence[Tensor]) -> list[Tensor]:
        """It runs at each step, so it uses `map` where a comprehension would cost more than a small kernel."""
        if list(map(Tensor.stride, inputs)) != bound.strides:
            inputs = [
                x if x.stride() == strides else port.storage.packed(x)
                for x, strides, port in zip(inputs, bound.strides, self._inputs, strict=True)
            ]
        addresses = list(map(Tensor.data_ptr, inputs))
        for place in self._lengths:
            addresses.insert(place, 0)
        outputs = list(starmap(_allocate, bound.outputs))
        threads, workspace_bytes = bound.resources(torch.get_num_threads())
        if workspace_bytes > _workspace.size:
            _workspace.grow(workspace_bytes)
        read, written = self._pack_inputs(*addresses), self._pack_outputs(*map(Tensor.data_ptr, outputs))
        if _run_region(bound.region.handle, read, written, _workspace.address, threads):
            raise last_failure()
        return outputs

    def run(self, numbers: Numbers, *inputs: Tensor) -> list[Tensor]:
        bound = self._bound(numbers)
        if bound is None or (bound.predictions and not bound.predicts(inputs)):
            self._warn(f"{self._name} runs unfused, since its tensors do not have the shapes that its kernels need")
            return self._unfused()(numbers, *inputs)
        try:
            if not profiler._is_profiler_enabled:
                return self._run(bound, inputs)
            with profiler.record_function(self._name):
                return self._run(bound, inputs)
        except IndexError as error:
            failure = error
        # Each of PyTorch's operators has an exception of its own for a bad index, which only it can raise.
        self._unfused()(
            numbers, *(x.clone() if is_updated else x for x, is_updated in zip(inputs, self._is_updated, strict=True))
        )
        raise failure


def compile_region(
    translation: Translation, outputs: list[fx.Node], sizes: Sizes, unfused: Callable[[], fx.GraphModule]
) -> Callable[..., list[Tensor]]:
    """A function of the graph's numbers and the region's inputs. `unfused` gives the same in PyTorch's operators.

    Raises:
        ValueError: The region is left to PyTorch.
    """
    return _Call(translation, outputs, sizes, unfused).run
