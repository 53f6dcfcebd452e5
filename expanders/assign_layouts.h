// The pass that decides which operators work on blocks, for a target on which conversions are dear.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// Expands the formulas, and lets each basic operator work on the blocks of a layout or on logical tensors, as its
/// LayoutRule allows, so that the fewest bytes are converted. `expand` and `simplify` must follow.
Graph assign_layouts(const Graph& graph);

}  // namespace gkfuse
