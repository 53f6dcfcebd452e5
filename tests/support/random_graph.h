#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// A valid graph of every kind of basic operator, with awkward extents, mixed types and updates in place.
Graph random_graph(uint64_t seed);

}  // namespace gkfuse
