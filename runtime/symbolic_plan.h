// What exported code must know for all values of a graph's symbols at once.
#pragma once

#include "runtime/locations.h"

namespace gkfuse {

struct SymbolicPlan {
  /// By temporary.
  std::vector<Extent> offsets;
  Extent bytes;
};

/// Temporaries of a fixed size share memory by liveness. The dynamic ones follow, in slots that equal sizes share.
SymbolicPlan plan_symbolic_memory(const std::vector<Temporary>& temporaries);

/// The dynamic extents that must be at least 1, so that no tensor is empty and each slice lies inside its tensor.
std::vector<Extent> positive_extents(const Graph& fused);

}  // namespace gkfuse
