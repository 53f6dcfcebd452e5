// Cuts a failing case down.
#pragma once

#include <functional>

#include "formats/saved/saved_graph.h"

namespace gkfuse {

/// The smallest case that it finds for which `fails` still holds. `failing` needs data for each input.
Case shrink(Case failing, const std::function<bool(const Case&)>& fails);

}  // namespace gkfuse
