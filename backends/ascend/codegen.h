// From a kernel's body to checked tile IR.
#pragma once

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

struct Code {
  /// Those without a value of the body are workspace.
  std::vector<Buffer> buffers;
  /// Each must finish before the next starts.
  std::vector<Launch> launches;
};

/// Lowers, synchronises and checks. A fault is one of ours, and throws std::logic_error.
Launch launch_of(Nest nest);

/// Throws Unsupported, with the reason, for what the NPU cannot do.
Code generate(const Graph& body);

}  // namespace gkfuse::ascend
