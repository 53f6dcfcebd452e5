// Decides which operators share a kernel. Each function needs a simplified graph with isolated buffers.
#pragma once

#include "fusion/estimator.h"
#include "fusion/partition.h"

namespace gkfuse {

struct Merging {
  /// Without it, each operator is a kernel of its own.
  bool in_loop_nests = true;
  bool in_stages = true;
};

/// Merges operators for as long as the target predicts a gain.
Partition cluster(const Graph& graph, const Target& target, Estimator& estimator, const Merging& merging = {});

}  // namespace gkfuse
