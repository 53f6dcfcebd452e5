#include "plugin/program.h"

#include <spdlog/spdlog.h>
#include <spdlog/stopwatch.h>

#include <algorithm>

#include "expanders/expand.h"
#include "ir/errors.h"

namespace gkfuse {

Program::Program(Graph fused, bool allows_fallback) : graph_(std::move(fused)), places_(graph_.value_count()) {
  require_expanded(graph_);
  find_owners();
  for (const Node& node : graph_.nodes()) {
    if (node.kernel)
      launches_.push_back(in_context("kernel " + node.kernel->name, [&] { return compile(node, allows_fallback); }));
  }
  arena_ = plan_memory(lifetimes_);
}

void Program::find_owners() {
  for (ValueId value = 0; value < graph_.value_count(); ++value) {
    const Node* view = graph_.defined_by(value, Op::kReshape);
    owners_.push_back(view != nullptr ? owners_[view->operands[0]] : graph_.storage(value));
    if (!graph_.producer(value) || graph_.defined_by(value, Op::kConstant) != nullptr) places_[value] = Place{value};
  }
  for (const Port& output : graph_.outputs()) places_[owner(output.value)] = Place{owner(output.value)};
}

Program::Launch Program::compile(const Node& node, bool allows_fallback) {
  Launch launch{&node};
  const Graph& body = node.kernel->body;
  std::vector<Place> place_in_body(body.value_count());
  for (size_t i = 0; i < node.operands.size(); ++i) {
    launch.buffers.push_back(place_in_body[body.inputs()[i].value] = place_of(node.operands[i]));
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    launch.buffers.push_back(place_in_body[body.outputs()[i].value] = place_of(node.results[i]));
  }

  const spdlog::stopwatch watch;
  CpuObject object;
  try {
    object = generate_cpu_object(body);
    launch.code.emplace(object.bytes);
  } catch (const Unsupported& error) {
    if (!allows_fallback) throw;
    spdlog::warn("kernel {} runs on the interpreter: {}", node.kernel->name, error.what());
    return launch;
  }
  spdlog::debug("compiled {}: {} bytes, {:.3} s", node.kernel->name, object.bytes.size(), watch);

  launch.buffers.clear();
  for (const Buffer& buffer : object.buffers) {
    launch.buffers.push_back(buffer.value ? place_in_body[*buffer.value]
                                          : reserve(buffer.size.value() * byte_size(buffer.dtype)));
  }
  launch.stages = std::move(object.stages);
  for (const CpuObject::Stage& stage : launch.stages) {
    launch.entries.push_back(reinterpret_cast<StageEntry>(launch.code->function(stage.symbol)));
    scratch_bytes_ = std::max(scratch_bytes_, stage.scratch_bytes);
  }
  return launch;
}

/// Also keeps the value alive through the launch that is being compiled.
Program::Place Program::place_of(ValueId value) {
  std::optional<Place>& place = places_[owner(value)];
  if (!place) place = reserve(graph_.type(value).bytes().value());
  if (!place->tensor) lifetimes_[place->slot].last = launches_.size();
  return *place;
}

Program::Place Program::reserve(int64_t bytes) {
  lifetimes_.push_back({launches_.size(), launches_.size(), bytes});
  return {std::nullopt, lifetimes_.size() - 1};
}

}  // namespace gkfuse
