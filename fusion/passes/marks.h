// Honours what a user says of where and when operators run.
#pragma once

#include <optional>

#include "fusion/kernel/reason.h"
#include "ir/graph.h"

namespace gkfuse {

/// Why no kernel may hold both.
std::optional<Reason> parted_by(const Marks& a, const Marks& b);

bool has_recompute_marks(const Graph& graph);

/// Spares the memory of each result that is marked for recomputation. It serves the marked operators that read it, or
/// else its first reader. All other readers share a copy, which stands just before the first of them.
Graph duplicate_marked(const Graph& graph);

}  // namespace gkfuse
