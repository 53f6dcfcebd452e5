#include "runtime/ports.h"

#include <algorithm>

namespace gkfuse {

size_t port_of(const Graph& graph, ValueId result) {
  const size_t input = std::ranges::find(graph.inputs(), graph.storage(result), &Port::value) - graph.inputs().begin();
  if (input < graph.inputs().size()) return input;
  return input + (std::ranges::find(graph.outputs(), result, &Port::value) - graph.outputs().begin());
}

Tensor read_tensor(const TensorType& type, const void* address) {
  Tensor tensor(type);
  std::copy_n(static_cast<const std::byte*>(address), tensor.bytes().size(), tensor.bytes().data());
  return tensor;
}

NamedTensors read_inputs(const Graph& graph, std::span<void* const> ports) {
  NamedTensors tensors;
  auto port = ports.begin();
  for (const Port& input : graph.inputs()) tensors[input.name] = read_tensor(graph.type(input.value), *port++);
  return tensors;
}

NamedTensors read_results(const Graph& graph, std::span<void* const> ports) {
  NamedTensors tensors;
  for (const Port& result : graph.results()) {
    tensors[result.name] = read_tensor(graph.type(result.value), ports[port_of(graph, result.value)]);
  }
  return tensors;
}

}  // namespace gkfuse
