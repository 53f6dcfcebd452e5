#include "fusion/passes/isolate.h"

#include <algorithm>

#include "ir/builder.h"

namespace gkfuse {
namespace {

Value copy_of(Value x) {
  const TensorType type = x.type();
  return x.builder().emit(Op::kReshape, {x}, {attr::kShape(type.shape), attr::kLayout(type.layout)});
}

bool is_given(const Graph& graph, ValueId value) {
  return graph.is_in_input(value) || graph.defined_by(value, Op::kConstant) != nullptr;
}

}  // namespace

bool may_need_copies(const Graph& graph) {
  std::vector<bool> is_taken(graph.value_count());
  for (const Port& output : graph.outputs()) {
    if (is_given(graph, output.value) || is_taken[output.value]) return true;
    is_taken[output.value] = true;
  }
  return std::ranges::any_of(graph.nodes(), [](const Node& node) { return !node.updates().empty(); });
}

Graph isolate_buffers(const Graph& graph, const Edge& source) {
  std::vector<size_t> last_read(graph.value_count());
  for (size_t id = 0; id < graph.nodes().size(); ++id) {
    for (const ValueId operand : graph.nodes()[id].operands) last_read[operand] = id;
  }
  for (const Port& output : graph.outputs()) last_read[output.value] = graph.nodes().size();

  Builder builder(graph.name);
  Values mapped(graph.value_count());
  for (const Port& input : graph.inputs()) mapped[input.value] = builder.input(input.name, graph.type(input.value));
  for (size_t id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    Values operands;
    for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
    builder.set_source(node.source);
    for (const Update& update : node.updates()) {
      const ValueId target = node.operands[update.operand];
      if (last_read[target] > id) mapped[target] = copy_of(mapped[target]);
    }
    // It moves rows, and so would overwrite some of its own operand before it has read them.
    for (size_t i = 1; i < operands.size() && node.is(Op::kAssignRows); ++i) {
      if (operands[i] == operands[0]) operands[i] = copy_of(operands[i]);
    }
    const Values results = builder.copy(graph, node, operands);
    for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
  }

  std::vector<bool> is_taken(builder.graph().value_count());
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const Port& output = graph.outputs()[i];
    const ValueId value = mapped[output.value].id();
    const bool is_shared = is_given(builder.graph(), value) || is_taken[value];
    builder.set_source({"Copy", output.name});
    builder.output(output.name, is_shared && !source.left_in[i] ? copy_of(mapped[output.value]) : mapped[output.value]);
    is_taken[value] = true;
  }
  return builder.finish();
}

}  // namespace gkfuse
