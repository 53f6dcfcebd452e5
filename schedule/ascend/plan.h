// A kernel as launches that run one after the other.
#pragma once

#include <variant>

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

struct Plan {
  std::string_view pattern;
  /// The loop space's, and then the workspaces.
  std::vector<Buffer> buffers;
  std::vector<Nest> nests = {};
};

/// Throws Unsupported, with the reason, for what the NPU cannot do.
std::variant<Plan, Reason> plan_kernel(const LoopSpace& space);

}  // namespace gkfuse::ascend
