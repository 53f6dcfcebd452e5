#pragma once

#include "fusion/cluster.h"

namespace gkfuse {

/// The fused graph: a kernel node for each part that has a pattern, and a cut for each edge between two parts.
Graph outline_kernels(const Graph& graph, const Partition& partition, const Target& target);

}  // namespace gkfuse
