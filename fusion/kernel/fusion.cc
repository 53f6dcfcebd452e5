#include "fusion/kernel/fusion.h"
#include "fusion/kernel/reason.h"

#include <unordered_set>

namespace gkfuse {

Fusion Fusion::of_body(const Graph& body) {
  Fusion fusion{body, {}, {}};
  for (NodeId id = 0; id < body.nodes().size(); ++id) {
    if (!body.scalar(body.nodes()[id].result())) fusion.nodes.push_back(id);
  }
  for (const Port& output : body.outputs()) fusion.outputs.push_back(output.value);
  return fusion;
}

std::vector<ValueId> Fusion::inputs() const {
  std::vector<ValueId> found;
  std::unordered_set<ValueId> seen;
  for (const NodeId id : nodes) {
    const bool holds_scalars = graph.nodes()[id].op->kind != OpKind::kLibrary;
    for (const ValueId operand : graph.nodes()[id].operands) {
      if (!place_of(operand) && !(holds_scalars && graph.scalar(operand)) && seen.insert(operand).second)
        found.push_back(operand);
    }
  }
  return found;
}

Fusion fusion_of_body(const Graph& body, size_t max_ops) {
  if (body.has_empty_tensor()) throw Unsupported("a kernel can hold no empty tensor");
  Fusion fusion = Fusion::of_body(body);
  if (fusion.nodes.size() > max_ops) throw Unsupported("it is not one kernel: {}", to_string(Reason::kTooLarge));
  return fusion;
}

}  // namespace gkfuse
