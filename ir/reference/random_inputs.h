// Data for a graph that comes without any.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace gkfuse {

/// Reproducible inputs for an expanded graph of static shapes. An input that reaches a root, a logarithm, a divisor or
/// an index is drawn from that operator's domain, so that most results are numbers that can be checked.
NamedTensors random_inputs(const Graph& graph, uint64_t seed);

}  // namespace gkfuse
