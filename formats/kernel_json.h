#pragma once

#include <string_view>

#include "ir/graph.h"

namespace gkfuse {

/// Imports a subgraph that MindSpore saved as kernel JSON. Throws BadInput or Unsupported, naming the operator.
/// `known` may have a shape for each input, whose extents stand in for those that the file leaves at -1.
Graph read_kernel_json(std::string_view text, const OpTable& table, const std::vector<Ints>& known = {});

}  // namespace gkfuse
