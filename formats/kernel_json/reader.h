// The importer of MindSpore's kernel JSON.
#pragma once

#include <string_view>

#include "formats/reading.h"
#include "ir/graph.h"

namespace gkfuse {

/// Imports a subgraph that MindSpore saved as kernel JSON. Throws BadInput or Unsupported, naming the operator.
Graph read_kernel_json(std::string_view text, const OpTable& table, const InputHints& hints = {});

}  // namespace gkfuse
