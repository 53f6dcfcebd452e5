#include "backends/ascend/wrappers.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/ascend/export.h"
#include "backends/extent_code.h"
#include "formats/files.h"
#include "runtime/ports.h"

namespace gkfuse::ascend {
namespace {

constexpr std::string_view kCall = R"(# Written by gkfuse. What the wrappers for both hosts do around {name}_run.
import ctypes
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
# For each dynamic extent, the input and the axis that have it.
SIZES = [{sizes}]
# By their places among the tensors of {name}.h.
UPDATED = [{updated}]
RESULTS = [{results}]
CONSTANTS = [{constants}]
HAS_STATUS = {has_status}


def signature({parameters}):
    """The inputs, the outputs, and what must be at least 1."""
    inputs = [
{inputs}    ]
    outputs = [
{outputs}    ]
    return inputs, outputs, [{requirements}]


library = ctypes.CDLL(str(FOLDER / "lib{library}.so"))
library.{name}_workspace_bytes.restype = ctypes.c_uint64


def sizes_argument(sizes):
    return [(ctypes.c_int64 * len(sizes))(*sizes)] if sizes else []


def call(host, inputs, sizes, check_indices):
    if len(inputs) != {input_count}:
        raise TypeError(f"expected {input_count} inputs, found {{len(inputs)}}")
    if not all(isinstance(x, host.Tensor) for x in inputs):
        raise TypeError("expected each input to be a Tensor")
    if sizes is None and None in SIZES:
        raise TypeError("give `sizes`, as {name}.h lists them, since no input's axis is just that extent")
    if sizes is None:
        sizes = [inputs[place].shape[axis] if axis < inputs[place].ndim else 0 for place, axis in SIZES]
    expected, outputs, positive = signature(*sizes)
    for place, (x, (name, dtype, shape)) in enumerate(zip(inputs, expected)):
        if (x.dtype, tuple(x.shape)) != (host.dtype(dtype), shape):
            raise ValueError(f"expected {{name}} to be {{dtype}}{{list(shape)}}, found {{x.dtype}}{{list(x.shape)}}")
        if place in UPDATED and not host.is_dense(x):
            raise ValueError(f"{{name}} is updated in place, so it must be dense")
    if min(positive, default=1) < 1:
        raise ValueError(f"with the sizes {{list(sizes)}} a tensor is empty, a slice leaves its tensor, or a row is too long")

    tensors = [host.dense(x) for x in inputs]
    spans = [(x.data_ptr(), x.data_ptr() + x.nbytes) for x in tensors] if UPDATED else []
    for place in UPDATED:
        if sum(start < spans[place][1] and spans[place][0] < end for start, end in spans) > 1:
            raise ValueError(f"{{expected[place][0]}} is updated in place, so it must share no memory with another input")
    tensors += [host.empty(shape, dtype) for _, dtype, shape in outputs]
    tensors += [host.constant(FOLDER / file) for file in CONSTANTS]
    workspace = host.empty((library.{name}_workspace_bytes(*sizes_argument(sizes)) + 1,), "uint8")
    host.launch(tensors, list(sizes), workspace)
    if HAS_STATUS and check_indices and workspace[0].item():
        raise IndexError("an index is out of range")
    return tuple(tensors[place] for place in RESULTS)
)";

constexpr std::string_view kRun = R"(

def run(*inputs, sizes=None, check_indices=True):
    """Queues the kernels on the current stream, and returns the outputs. Checking indices waits for them."""
    return shared.call(Host, inputs, sizes, check_indices)
)";

constexpr std::string_view kTorch =
    R"(# Written by gkfuse, for torch_npu. It has never run on a device. Run `make` first.
import ctypes
import functools

import torch
import torch_npu

import {name}_call as shared

PLAIN_FORMATS = (0, 2)  # NCHW and ND. The others are blocked.


class Host:
    Tensor = torch.Tensor
    dtype = staticmethod(lambda name: getattr(torch, name))

    @staticmethod
    def is_dense(x):
        return x.device == here() and x.is_contiguous() and torch_npu.get_npu_format(x) in PLAIN_FORMATS

    @staticmethod
    def dense(x):
        return x if Host.is_dense(x) else torch_npu.npu_format_cast(x.to(here()), PLAIN_FORMATS[1]).contiguous()

    @staticmethod
    def empty(shape, dtype):
        return torch.empty(shape, dtype=Host.dtype(dtype), device=here())

    @staticmethod
    def constant(path):
        return constant_on(here(), path)

    @staticmethod
    def launch(tensors, sizes, workspace):
        pointers = (ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors))
        cores = min(torch.npu.get_device_properties(here()).cube_core_num, {most_cores})
        # Reading the stream also empties torch_npu's queue of operators into it, which keeps their order.
        stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
        memory = ctypes.c_void_p(workspace.data_ptr())
        if shared.library.{name}_run(pointers, *shared.sizes_argument(sizes), memory, cores, stream) != 0:
            raise RuntimeError("the kernels could not be launched")


def here():
    return torch.device("npu", torch.npu.current_device())


@functools.cache
def constant_on(device, path):
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8).to(device)
)";

constexpr std::string_view kMindSpore =
    R"(# Written by gkfuse, for MindSpore's PyNative mode. It has never run on a device. Run `make` first.
import ctypes
import functools

import mindspore as ms
import numpy as np

import {name}_call as shared

# It needs only MindSpore's common interface, and is compiled at the first import.
runner = ms.ops.CustomOpBuilder("{name}_runner", str(shared.FOLDER / "{name}_runner.cc")).load()


class Host:
    Tensor = ms.Tensor
    dtype = staticmethod(lambda name: getattr(ms, name))
    is_dense = staticmethod(ms.Tensor.is_contiguous)
    dense = staticmethod(lambda x: x if x.is_contiguous() else x.contiguous())

    @staticmethod
    def empty(shape, dtype):
        return ms.mint.empty(shape, dtype=Host.dtype(dtype))

    @staticmethod
    @functools.cache
    def constant(path):
        return ms.Tensor(np.fromfile(path, np.uint8))

    @staticmethod
    def launch(tensors, sizes, workspace):
        address = ctypes.cast(shared.library.{name}_run, ctypes.c_void_p).value
        runner.launch(address, [*tensors, workspace], sizes, cube_cores())


@functools.cache
def cube_cores():
    device = ms.get_current_device()
    if device.device_target != "Ascend":
        return {most_cores}  # A library that was built for a simulator.
    return min(ms.runtime.get_device_limit(device.device_id)["cube_core_num"], {most_cores})
)";

constexpr std::string_view kRunner = R"(// Written by gkfuse. Puts {name}_run in MindSpore's queue of operators.
#include <stdexcept>

#include "custom_op_api.h"
#include "{name}.h"

namespace {{

struct Runner : ms::pynative::PyboostRunner {{
  using PyboostRunner::PyboostRunner;

  void LaunchKernel() override {{
    std::vector<void*> pointers;
    for (const ms::Tensor& tensor : inputs()) pointers.push_back(tensor.GetDataPtr());
    if (run(pointers.data(), {sizes}pointers.back(), cores, stream()) != 0)
      throw std::runtime_error("the kernels could not be launched");
  }}

  decltype(&{name}_run) run = nullptr;
  std::vector<int64_t> sizes;
  uint32_t cores = 0;
}};

// The last tensor is the workspace.
void launch(uintptr_t address, const std::vector<ms::Tensor>& tensors, const std::vector<int64_t>& sizes, uint32_t cores) {{
  const auto runner = std::make_shared<Runner>("{name}");
  runner->run = reinterpret_cast<decltype(Runner::run)>(address);
  runner->sizes = sizes;
  runner->cores = cores;
  runner->Run(tensors, {{}});
}}

}}  // namespace

PYBIND11_MODULE(MS_EXTENSION_NAME, module) {{ module.def("launch", PYBOOST_CALLER(0, launch)); }}
)";

/// In Python: the input and the axis whose extent is the symbol.
std::string place_of(const Graph& graph, const std::string& symbol) {
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const Shape shape = graph.type(graph.inputs()[input].value).stored_shape();
    const auto axis = std::ranges::find(shape, Extent::symbol(symbol));
    if (axis != shape.end()) return fmt::format("({}, {})", input, axis - shape.begin());
  }
  return "None";
}

/// Each item's text, and a comma.
std::string listed(const auto& items, const auto& text_of) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}, ", text_of(item));
  return text;
}

std::string call_module(const NpuProgram& program, const std::string& name, const std::string& library) {
  const Graph& graph = program.graph();
  const std::vector<std::string> symbols = graph.symbols();
  const auto variable = [&](const std::string& symbol) {
    return fmt::format("size{}", std::ranges::find(symbols, symbol) - symbols.begin());
  };
  const auto expression = [&](const Extent& extent) { return python_expression(extent, variable); };
  const auto rows = [&](const std::vector<Port>& ports) {
    std::string text;
    for (const Port& port : ports) {
      const TensorType& type = graph.type(port.value);
      text += fmt::format("        (\"{}\", \"{}\", ({})),\n", encode_file_name(port.name), to_string(type.dtype),
                          listed(type.stored_shape(), expression));
    }
    return text;
  };
  std::vector<size_t> updated;
  for (const Port& result : graph.results()) {
    if (const size_t port = port_of(graph, result.value); port < graph.inputs().size()) updated.push_back(port);
  }
  std::vector<std::string> constants(constants_of(program).size());
  for (size_t i = 0; i < constants.size(); ++i)
    constants[i] = '"' + data_file(graph.inputs().size() + graph.outputs().size() + i) + '"';
  return fmt::format(
      kCall, fmt::arg("name", name), fmt::arg("library", library), fmt::arg("parameters", listed(symbols, variable)),
      fmt::arg("sizes", listed(symbols, [&](const std::string& symbol) { return place_of(graph, symbol); })),
      fmt::arg("updated", fmt::join(updated, ", ")), fmt::arg("constants", fmt::join(constants, ", ")),
      fmt::arg("results", listed(graph.outputs(), [&](const Port& output) { return port_of(graph, output.value); })),
      fmt::arg("has_status", program.has_status() ? "True" : "False"), fmt::arg("inputs", rows(graph.inputs())),
      fmt::arg("outputs", rows(graph.outputs())), fmt::arg("input_count", graph.inputs().size()),
      fmt::arg("requirements", listed(program.requirements(), expression)));
}

}  // namespace

Files export_wrappers(const NpuProgram& program, const std::string& name, const std::string& library) {
  const auto wrapper = [&](std::string_view text) {
    return fmt::format(fmt::runtime(text), fmt::arg("name", name), fmt::arg("most_cores", kMostGroups)).append(kRun);
  };
  const std::string_view sizes = program.graph().symbols().empty() ? "" : "sizes.data(), ";
  return {{name + "_call.py", call_module(program, name, library)},
          {name + "_torch.py", wrapper(kTorch)},
          {name + "_mindspore.py", wrapper(kMindSpore)},
          {name + "_runner.cc", fmt::format(kRunner, fmt::arg("name", name), fmt::arg("sizes", sizes))}};
}

}  // namespace gkfuse::ascend
