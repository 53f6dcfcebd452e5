#include "fusion/region.h"

#include <unordered_set>

namespace gkfuse {

Region Region::of_body(const Graph& body) {
  Region region{body, {}, {}};
  for (NodeId id = 0; id < body.nodes().size(); ++id) {
    if (!body.scalar(body.nodes()[id].result())) region.nodes.push_back(id);
  }
  for (const Port& output : body.outputs()) region.outputs.push_back(output.value);
  return region;
}

std::vector<ValueId> Region::inputs() const {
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

}  // namespace gkfuse
