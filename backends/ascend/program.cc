#include "backends/ascend/program.h"

#include <algorithm>

#include "backends/ascend/checker.h"
#include "backends/ascend/simulator.h"
#include "ir/errors.h"
#include "ir/memory.h"
#include "runtime/ports.h"
#include "runtime/specialize.h"

namespace gkfuse::ascend {
namespace {

/// A copy's pitch has 16 bits on the way into L1, and 32 elsewhere.
void add_requirements(const Nest& nest, std::vector<Extent>& requirements) {
  const auto require_at_most = [&](const Extent& extent, int64_t most) {
    std::vector<std::string> symbols;
    extent.collect_symbols(symbols);
    const Extent spare = most + 1 - extent;
    if (!symbols.empty() && std::ranges::count(symbols, kRowCount) == 0 && std::ranges::count(requirements, spare) == 0)
      requirements.push_back(spare);
  };
  nest.for_each_instruction([&](const Instruction& instruction) {
    if (!is_copy(instruction.opcode)) return;
    const Tile& tile = nest.tiles[instruction.subject()];
    require_at_most(instruction.global.stride(tile.is_column_major ? tile.form.columns : tile.form.rows),
                    tile.memory() == Memory::kL1 ? kMaxCubeStride : INT32_MAX / byte_size(tile.dtype));
  });
}

}  // namespace

NpuProgram::NpuProgram(Graph fused) : graph_(std::move(fused)), requirements_(positive_extents(graph_)) {
  Locations locations(graph_);
  for (const Node& node : graph_.nodes()) {
    if (!node.kernel) continue;
    const Graph& body = node.kernel->body;
    const std::vector<Location> ports = locations.next_kernel(node);
    Call& call = calls_.emplace_back(
        Call{node.kernel.get(), in_context("kernel " + node.kernel->name, [&] { return generate(body); }), ports, {}});
    for (const Buffer& buffer : call.code.buffers) {
      call.buffers.push_back(buffer.value ? ports[port_of(body, *buffer.value)] : locations.reserve(buffer.bytes()));
    }
    has_status_ = has_status_ || call.code.checks_indices;
    for (const Launch& launch : call.code.launches) {
      for (const Routine& routine : launch.routines) add_requirements(routine.nest, requirements_);
    }
  }
  workspace_ = plan_symbolic_memory(locations.temporaries());
  if (has_status_) {
    for (Extent& offset : workspace_.offsets) offset = offset + kCacheLineBytes;
    workspace_.bytes = workspace_.bytes + kCacheLineBytes;
  }
  for (const Call& call : calls_) {
    if (call.code.checks_indices) workspace_.offsets[call.buffers.back().index] = 0;
  }
  // Dynamic kernels are checked for one set of ragged extents here, and for the real ones before each simulation.
  Bindings sample;
  for (const std::string& symbol : graph_.symbols()) sample.emplace(symbol, 131 - 2 * (std::ssize(sample) % 64));
  if (takes(sample)) check(sample, kMostGroups);
}

bool NpuProgram::takes(const Bindings& symbols) const {
  return std::ranges::all_of(requirements_, [&](const Extent& extent) { return extent.value_with(symbols) > 0; });
}

void NpuProgram::check(const Bindings& symbols, int64_t groups) const {
  for (const Call& call : calls_) {
    for (const Launch& launch : call.code.launches) {
      if (const std::optional<std::string> fault = find_fault(launch, symbols, groups))
        throw std::logic_error(fmt::format("in kernel {}, the checker found: {}", call.kernel->name, *fault));
    }
  }
}

NamedTensors NpuProgram::simulate(const NamedTensors& inputs, uint64_t seed, const KernelWatcher& on_kernel) const {
  const Bindings symbols = bind_symbols(graph_, shapes_of(graph_, inputs));
  const int64_t groups = seed % 2 == 0 ? kMostGroups : kFewestGroups;
  if (!takes(symbols))
    throw Unsupported("with these sizes a tensor is empty, a slice leaves its tensor, or a row is too long");
  if (!symbols.empty()) check(symbols, groups);
  // A device does not clear its memory, so a byte that no kernel writes must show.
  const auto uncleared = [&](TensorType type) {
    type.shape = substitute(std::move(type.shape), symbols);
    Tensor tensor(type);
    std::ranges::fill(tensor.bytes(), std::byte{0xff});
    return tensor;
  };
  std::vector<Tensor> ports;
  for (const Port& input : graph_.inputs()) ports.push_back(inputs.at(input.name).clone());
  for (const Port& output : graph_.outputs()) ports.push_back(uncleared(graph_.type(output.value)));
  const Tensor workspace = uncleared({DType::kUInt8, {workspace_.bytes}});
  if (has_status_) std::ranges::fill(workspace.bytes().first(sizeof(int32_t)), std::byte{0});
  const auto address_of = [&](const Location& location) {
    if (location.kind == Location::Kind::kTemporary)
      return workspace.bytes().data() + workspace_.offsets[location.index].value_with(symbols);
    return (location.kind == Location::Kind::kPort ? ports[location.index]
                                                   : graph_.nodes()[location.index].attrs[attr::kValue])
        .bytes()
        .data();
  };

  std::mt19937_64 random(seed);
  for (const Call& call : calls_) {
    std::vector<std::byte*> buffers(call.buffers.size());
    std::ranges::transform(call.buffers, buffers.begin(), address_of);
    std::vector<void*> own_ports(call.ports.size());
    std::ranges::transform(call.ports, own_ports.begin(), address_of);
    Graph body = on_kernel ? specialize(call.kernel->body, symbols) : Graph();
    body.name = call.kernel->name;
    const NamedTensors given = read_inputs(body, own_ports);
    for (const Launch& launch : call.code.launches) ascend::simulate(launch, symbols, groups, buffers, random);
    if (has_status_ && workspace.bytes()[0] != std::byte{0}) throw BadIndex("an index is out of range");
    if (on_kernel) on_kernel(body, given, read_results(body, own_ports));
  }
  NamedTensors results;
  for (const Port& result : graph_.results()) results[result.name] = ports[port_of(graph_, result.value)];
  return results;
}

}  // namespace gkfuse::ascend
