// A kernel as launches that run one after the other.
#pragma once

#include <variant>

#include "schedule/ascend/relay.h"

namespace gkfuse::ascend {

struct Plan {
  std::string_view pattern;
  /// The loop space's, and then the workspaces.
  std::vector<Buffer> buffers;
  std::vector<Team> launches = {};

  double cycles() const;
};

/// These throw Unsupported, with the reason, for what the NPU cannot do.
std::variant<Plan, Reason> plan_kernel(const LoopSpace& space);
std::variant<Plan, Reason> plan_stages(const std::vector<Stages>& ways);

}  // namespace gkfuse::ascend
