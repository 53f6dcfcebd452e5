// A whole model as one web page, which needs nothing else.
#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"
#include "plugin/profile.h"

namespace gkfuse {

/// Each scope is a picture of its own, which opens from that of its parent. `times` are of `fused`, or empty.
std::string render_page(const Graph& fused, const Backend& backend, const std::vector<KernelTime>& times = {});

}  // namespace gkfuse
