#include "fusion/region.h"

#include <unordered_set>

namespace gkfuse {

std::vector<ValueId> Region::inputs() const {
  std::vector<ValueId> found;
  std::unordered_set<ValueId> seen;
  for (const NodeId id : nodes) {
    for (const ValueId operand : graph.nodes()[id].operands) {
      if (!place_of(operand) && !graph.scalar(operand) && seen.insert(operand).second) found.push_back(operand);
    }
  }
  return found;
}

}  // namespace gkfuse
