// Trades memory traffic for repeated arithmetic, once the clusters stand.
#pragma once

#include "fusion/estimator.h"
#include "fusion/partition.h"

namespace gkfuse {

/// Computes a cheap value anew in each kernel that reads it, where the target expects that to beat storing it.
Partition recompute_producers(const Graph& graph, Partition partition, const Target& target, Estimator& estimator);

}  // namespace gkfuse
