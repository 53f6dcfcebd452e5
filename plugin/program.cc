#include "plugin/program.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "expanders/expand.h"
#include "fusion/launches.h"
#include "ir/errors.h"

namespace gkfuse {

size_t port_of(const Graph& graph, ValueId result) {
  const size_t input = std::ranges::find(graph.inputs(), graph.storage(result), &Port::value) - graph.inputs().begin();
  if (input < graph.inputs().size()) return input;
  return input + (std::ranges::find(graph.outputs(), result, &Port::value) - graph.outputs().begin());
}

Program::Program(Graph fused, KernelCache& cache, bool allows_fallback)
    : graph_(std::move(fused)), places_(graph_.value_count()) {
  require_expanded(graph_);
  place_ports();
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

void Program::place_ports() {
  for (ValueId value = 0; value < graph_.value_count(); ++value) {
    const Node* view = graph_.defined_by(value, Op::kReshape);
    owners_.push_back(view != nullptr ? owners_[view->operands[0]] : graph_.storage(value));
    if (graph_.defined_by(value, Op::kConstant) != nullptr) {
      places_[value] = Place{Place::Kind::kConstant, *graph_.producer(value)};
    }
  }
  size_t port = 0;
  for (const Port& input : graph_.inputs()) places_[input.value] = Place{Place::Kind::kPort, port++};
  for (const Port& output : graph_.outputs()) {
    std::optional<Place>& place = places_[owners_[output.value]];
    const bool is_written_here = !place || graph_.type(output.value).stored_count() == 0;
    if (!is_written_here && graph_.storage(output.value) == output.value) {
      throw Unsupported("the output '{}' has no kernel that writes it", output.name);
    }
    place = place.value_or(Place{Place::Kind::kPort, port});
    ++port;
  }
}

Program::Launch Program::plan_launch(const Node& node, KernelCache& cache, bool allows_fallback) {
  Launch launch{&node};
  for (const ValueId operand : node.operands) launch.ports.push_back(place_of(operand));
  for (const ValueId result : node.results) launch.ports.push_back(place_of(result));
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
                                        : reserve(buffer.bytes().substitute(call.sizes)));
  }
  return call;
}

/// Also keeps the value alive through the launch that is being planned.
Program::Place Program::place_of(ValueId value) {
  std::optional<Place>& place = places_[owners_[value]];
  if (!place) place = reserve(graph_.type(value).bytes());
  if (place->kind == Place::Kind::kTemporary) temporaries_[place->index].last = launches_.size();
  return *place;
}

Program::Place Program::reserve(Extent bytes) {
  temporaries_.push_back({launches_.size(), launches_.size(), std::move(bytes)});
  return {Place::Kind::kTemporary, temporaries_.size() - 1};
}

}  // namespace gkfuse
