// The way back from immutable values to statements, for a graph that was read from a file.
#pragma once

#include "dialects/imperative/graph.h"

namespace gkfuse {

/// Kernels are taken apart, and a tensor in a blocked layout gets the shape in which it is stored.
ImperativeGraph to_imperative(const Graph& graph);

}  // namespace gkfuse
