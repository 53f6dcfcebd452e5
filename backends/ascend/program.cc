#include "backends/ascend/program.h"

#include <algorithm>

#include "backends/ascend/simulator.h"
#include "ir/errors.h"
#include "runtime/ports.h"

namespace gkfuse::ascend {

NpuProgram::NpuProgram(Graph fused) : graph_(std::move(fused)) {
  if (!graph_.symbols().empty()) throw Unsupported("the NPU's kernels need static shapes");
  Locations locations(graph_);
  for (const Node& node : graph_.nodes()) {
    if (!node.kernel) continue;
    const Graph& body = node.kernel->body;
    const std::vector<Location> ports = locations.next_kernel(node);
    Call& call = calls_.emplace_back(
        Call{node.kernel.get(), in_context("kernel " + node.kernel->name, [&] { return generate(body); }), {}});
    for (const Buffer& buffer : call.code.buffers) {
      call.buffers.push_back(buffer.value ? ports[port_of(body, *buffer.value)] : locations.reserve(buffer.bytes()));
    }
  }
  std::vector<Lifetime> lifetimes;
  for (const auto& [first, last, bytes] : locations.temporaries()) lifetimes.push_back({first, last, bytes.value()});
  workspace_ = plan_memory(lifetimes);
}

NamedTensors NpuProgram::simulate(const NamedTensors& inputs, uint64_t seed) const {
  // A device does not clear its memory, so a byte that no kernel writes must show.
  const auto uncleared = [](const TensorType& type) {
    Tensor tensor(type);
    std::ranges::fill(tensor.bytes(), std::byte{0xff});
    return tensor;
  };
  std::vector<Tensor> ports;
  for (const Port& input : graph_.inputs()) ports.push_back(inputs.at(input.name).clone());
  for (const Port& output : graph_.outputs()) ports.push_back(uncleared(graph_.type(output.value)));
  const Tensor workspace = uncleared({DType::kUInt8, {workspace_.bytes}});
  const auto address_of = [&](const Location& location) {
    if (location.kind == Location::Kind::kTemporary)
      return workspace.bytes().data() + workspace_.offsets[location.index];
    return (location.kind == Location::Kind::kPort ? ports[location.index]
                                                   : graph_.nodes()[location.index].attrs[attr::kValue])
        .bytes()
        .data();
  };

  std::mt19937_64 random(seed);
  for (const Call& call : calls_) {
    std::vector<std::byte*> buffers(call.buffers.size());
    std::ranges::transform(call.buffers, buffers.begin(), address_of);
    for (const Launch& launch : call.code.launches) ascend::simulate(launch, buffers, random);
  }
  NamedTensors results;
  for (const Port& result : graph_.results()) results[result.name] = ports[port_of(graph_, result.value)];
  return results;
}

}  // namespace gkfuse::ascend
