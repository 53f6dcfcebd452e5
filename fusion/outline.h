// Turns the fusions of a partition into kernels with bodies of their own.
#pragma once

#include "fusion/partition.h"

namespace gkfuse {

/// Such as "LayerNorm_Add_7": the first few source operators, then the number.
std::string name_after_sources(const Fusion& fusion, size_t number);

/// A fusion as a graph of its own, whose ports are the fusion's inputs and outputs.
Graph extract_body(const Fusion& fusion);

/// The fused graph: a kernel node for each part that is one, and a cut for each edge between two parts.
Graph outline_kernels(const Graph& graph, const Partition& partition, const Target& target);

}  // namespace gkfuse
