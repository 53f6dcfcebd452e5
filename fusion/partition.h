// What clustering decides, before any node is moved.
#pragma once

#include <map>
#include <vector>

#include "fusion/target.h"

namespace gkfuse {

/// Nodes of a graph that become one kernel.
struct Part {
  Fusion fusion;
  /// Its pattern is empty for a lone node that is no kernel: a constant, a view, an empty tensor or an operator that we
  /// cannot run.
  Estimate estimate;
  /// Why a value that it reads is made in another part.
  std::map<ValueId, Reason> cuts = {};

  bool is_kernel() const { return !estimate.pattern.empty(); }
};

/// In an order in which they can run. A node that is recomputed is in several.
using Partition = std::vector<Part>;

}  // namespace gkfuse
