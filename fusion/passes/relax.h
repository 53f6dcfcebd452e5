// The pass behind --fast-math, whose rewrites change the last bits of results.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// What fast math allows: float16 and bfloat16 results pass from one operator to the next unrounded, and a division by
/// a constant or a broadcast value becomes a product with its reciprocal. Needs an expanded graph.
/// With `multiplies_halves`, the operands and the results of matrix products are still rounded, and a softmax
/// before a product may be normalised after it.
Graph relax(const Graph& graph, bool multiplies_halves = false);

}  // namespace gkfuse
