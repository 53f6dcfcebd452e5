// The pass that removes work without changing what the graph means.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// Folds constants, merges equal nodes, drops dead ones and applies identities that hold for every input, NaN,
/// infinities and signed zeros included. Needs an expanded graph. In the result nothing computes with an empty tensor.
Graph simplify(const Graph& graph);

}  // namespace gkfuse
