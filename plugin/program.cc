#include "plugin/program.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "expanders/expand.h"
#include "ir/errors.h"
#include "ir/memory.h"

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
    in_context("kernel " + node.kernel->name, [&] { launches_.push_back(compile(node, cache, allows_fallback)); });
  }
  arena_ = plan_memory(lifetimes_);
}

int64_t Program::workspace_bytes(int threads) const {
  const int64_t bytes = arena_.bytes + scratch_bytes_ * threads;
  return bytes == 0 ? 0 : bytes + kCacheLineBytes;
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

Program::Launch Program::compile(const Node& node, KernelCache& cache, bool allows_fallback) {
  Launch launch{&node};
  const Graph& body = node.kernel->body;
  std::vector<Place> place_in_body(body.value_count());
  for (size_t i = 0; i < node.operands.size(); ++i) {
    launch.ports.push_back(place_in_body[body.inputs()[i].value] = place_of(node.operands[i]));
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    launch.ports.push_back(place_in_body[body.outputs()[i].value] = place_of(node.results[i]));
  }
  try {
    launch.code = cache.get(body);
  } catch (const Unsupported& error) {
    if (!allows_fallback) throw;
    spdlog::warn("kernel {} runs on the interpreter: {}", node.kernel->name, error.what());
    return launch;
  }
  for (const Buffer& buffer : launch.code->buffers) {
    launch.buffers.push_back(buffer.value ? place_in_body[*buffer.value]
                                          : reserve(buffer.size.value() * byte_size(buffer.dtype)));
  }
  for (const CpuObject::Stage& stage : launch.code->stages) {
    scratch_bytes_ = std::max(scratch_bytes_, stage.scratch_bytes);
  }
  return launch;
}

/// Also keeps the value alive through the launch that is being compiled.
Program::Place Program::place_of(ValueId value) {
  std::optional<Place>& place = places_[owners_[value]];
  if (!place) place = reserve(graph_.type(value).bytes().value());
  if (place->kind == Place::Kind::kArena) lifetimes_[place->index].last = launches_.size();
  return *place;
}

Program::Place Program::reserve(int64_t bytes) {
  lifetimes_.push_back({launches_.size(), launches_.size(), bytes});
  return {Place::Kind::kArena, lifetimes_.size() - 1};
}

}  // namespace gkfuse
