// Rewrites the basic operators that the NPU lacks.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace gkfuse::ascend {

/// Turns a count from 0 into a table, and a ReduceProd into a tree of products. Empty if the graph has neither.
Graph legalize(const Graph& basic);

}  // namespace gkfuse::ascend
