// The pass that makes values fit for buffers, which updates in place overwrite.
#pragma once

#include "fusion/passes/edge.h"
#include "ir/graph.h"

namespace gkfuse {

/// Inserts the copies that let each value live in one buffer. In the result no value is read after the update in place
/// that replaces it, and each output is a computed value of its own or the last version of an input.
/// A copy is a Reshape that changes nothing, so this pass must follow `simplify`.
Graph isolate_buffers(const Graph& graph, const Edge& source);

/// False only if `isolate_buffers` would leave it as it is.
bool may_need_copies(const Graph& graph);

}  // namespace gkfuse
