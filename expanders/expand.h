// The pass that leaves only basic operators on row-major tensors.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// Replaces composite operators by their formulas, and blocked layouts by reshapes and transposes. In the result only
/// Reshape, Assign and the graph's ports see a blocked layout. An operator that declines stays as it was.
Graph expand(const Graph& graph);

/// As `expand`, but each conversion to or from a blocked layout is one node of `conversion_op`.
Graph expand_formulas(const Graph& graph);

bool has_blocked_values(const Graph& graph);

/// Whether `expand` would leave it as it is.
bool is_plain(const Graph& graph);

/// Throws Unsupported, with each operator's own reason, if an expanded graph holds some that are not basic.
void require_expanded(const Graph& graph);

}  // namespace gkfuse
