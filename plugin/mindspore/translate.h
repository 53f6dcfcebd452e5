// From MindSpore's operators to gkfuse's.
#pragma once

#include "call.h"

namespace gkfuse::adapter {

/// The operator that computes what MindSpore's CPU kernel does. It may add constants to `graph`. Throws Declined.
Translation translate(const Call& call, gkfuse_graph* graph);

}  // namespace gkfuse::adapter
