#pragma once

#include "fusion/cluster.h"

namespace gkfuse {

/// Such as "LayerNorm_Add_7": the first few source operators, then the number.
std::string name_after_sources(const Region& region, size_t number);

/// The fused graph: a kernel node for each part that has a pattern, and a cut for each edge between two parts.
Graph outline_kernels(const Graph& graph, const Partition& partition, const Target& target);

}  // namespace gkfuse
