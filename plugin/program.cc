#include "plugin/program.h"

#include <spdlog/spdlog.h>

#include "fusion/launches.h"
#include "ir/errors.h"

namespace gkfuse {

Program::Program(Graph fused, KernelCache& cache, bool allows_fallback) : graph_(std::move(fused)), places_(graph_) {
  for (const Node& node : graph_.nodes()) {
    if (!node.kernel) continue;
    in_context("kernel " + node.kernel->name, [&] { launches_.push_back(plan_launch(node, cache, allows_fallback)); });
  }
}

std::vector<const CpuKernel*> Program::kernels() const {
  std::vector<const CpuKernel*> all;
  for (const Launch& launch : launches_) {
    for (const Call& call : launch.calls) all.push_back(call.code.get());
  }
  return all;
}

Program::Launch Program::plan_launch(const Node& node, KernelCache& cache, bool allows_fallback) {
  Launch launch{&node, places_.next_kernel(node)};
  const Graph& body = node.kernel->body;
  if (body.nodes().size() == 1 && body.nodes()[0].op->kind == OpKind::kLibrary && launch.ports.size() == 2 &&
      body.outputs()[0].value == body.nodes()[0].result()) {
    launch.library = body.nodes().data();
    return launch;
  }
  try {
    for (const Piece& piece : pieces_of(*node.kernel)) {
      std::vector<Place> ports;
      ports.reserve(piece.ports.size());
      for (const size_t port : piece.ports) ports.push_back(launch.ports[port]);
      launch.calls.push_back(plan_call(piece.body, ports, cache));
    }
  } catch (const Unsupported& error) {
    if (!allows_fallback) throw;
    spdlog::warn("kernel {} runs on the interpreter: {}", node.kernel->name, error.what());
    launch.calls.clear();
  }
  return launch;
}

Program::Call Program::plan_call(const Graph& body, const std::vector<Place>& ports, KernelCache& cache) {
  Call call{cache.get(body)};
  const CpuPlan& plan = call.code->plan();
  for (const std::string& symbol : body.symbols())
    call.sizes.emplace(plan.symbols[call.sizes.size()], Extent::symbol(symbol));
  for (const Buffer& buffer : plan.buffers()) {
    call.buffers.push_back(buffer.value ? ports[port_of(body, *buffer.value)]
                                        : places_.reserve(buffer.bytes().substitute(call.sizes)));
  }
  return call;
}

}  // namespace gkfuse
