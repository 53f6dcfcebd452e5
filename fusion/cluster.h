// Decides which operators share a kernel.
#pragma once

#include "fusion/partition.h"

namespace gkfuse {

/// Merges operators for as long as the target predicts a gain. Needs a simplified graph with isolated buffers.
Partition cluster(const Graph& graph, const Target& target);

/// A kernel for each operator, to compare with.
Partition one_kernel_each(const Graph& graph, const Target& target);

}  // namespace gkfuse
