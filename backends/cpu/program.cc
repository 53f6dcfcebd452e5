#include "backends/cpu/program.h"

#include <spdlog/spdlog.h>

#include "fusion/launches.h"
#include "ir/errors.h"
#include "runtime/ports.h"

namespace gkfuse {
namespace {

/// By value: whether it is an output that nothing reads, of a graph whose ports are far too large for the cache.
std::vector<bool> find_cold_values(const Graph& graph, const Machine& machine) {
  Extent bytes = 0;
  for (const Port& input : graph.inputs()) bytes = bytes + graph.type(input.value).bytes();
  for (const Port& output : graph.outputs()) bytes = bytes + graph.type(output.value).bytes();
  std::vector<bool> is_cold(graph.value_count(), bytes.is_static() && bytes.value() > machine.shared_cache_bytes);
  for (const Node& node : graph.nodes()) {
    for (const ValueId operand : node.operands) is_cold[operand] = false;
  }
  return is_cold;
}

}  // namespace

CpuProgram::CpuProgram(Graph fused, KernelCache& cache, bool allows_fallback)
    : graph_(std::move(fused)), locations_(graph_) {
  const std::vector<bool> cold_values = find_cold_values(graph_, cache.machine());
  for (const Node& node : graph_.nodes()) {
    if (!node.kernel) continue;
    const bool is_cold = std::ranges::all_of(node.results, [&](ValueId result) { return cold_values[result]; });
    in_context("kernel " + node.kernel->name,
               [&] { launches_.push_back(plan_launch(node, cache, allows_fallback, is_cold)); });
  }
}

std::vector<const CpuKernel*> CpuProgram::kernels() const {
  std::vector<const CpuKernel*> all;
  for (const Launch& launch : launches_) {
    for (const Call& call : launch.calls) all.push_back(call.code.get());
  }
  return all;
}

CpuProgram::Launch CpuProgram::plan_launch(const Node& node, KernelCache& cache, bool allows_fallback, bool is_cold) {
  Launch launch{&node, locations_.next_kernel(node)};
  const Graph& body = node.kernel->body;
  if ((launch.library = find_library_kernel(body, cache.machine())) != nullptr) return launch;
  try {
    for (const Piece& piece : pieces_of(*node.kernel)) {
      std::vector<Location> ports;
      ports.reserve(piece.ports.size());
      for (const size_t port : piece.ports) ports.push_back(launch.ports[port]);
      launch.calls.push_back(plan_call(piece.body, ports, cache, is_cold));
    }
  } catch (const Unsupported& error) {
    if (!allows_fallback) throw;
    spdlog::warn("kernel {} runs on the interpreter: {}", node.kernel->name, error.what());
    launch.calls.clear();
  }
  return launch;
}

CpuProgram::Call CpuProgram::plan_call(const Graph& body, const std::vector<Location>& ports, KernelCache& cache,
                                       bool is_cold) {
  Call call{cache.get(body, is_cold)};
  const CpuPlan& plan = call.code->plan();
  for (const std::string& symbol : body.symbols())
    call.sizes.emplace(plan.symbols[call.sizes.size()], Extent::symbol(symbol));
  for (const Buffer& buffer : plan.buffers) {
    call.buffers.push_back(buffer.value ? ports[port_of(body, *buffer.value)]
                                        : locations_.reserve(buffer.bytes().substitute(call.sizes)));
  }
  return call;
}

}  // namespace gkfuse
