// From a kernel's body to tile IR.
#pragma once

#include "backends/ascend/launch.h"

namespace gkfuse::ascend {

struct Code {
  /// Those without a value of the body are workspace.
  std::vector<Buffer> buffers;
  /// Each must finish before the next starts.
  std::vector<Launch> launches;
  /// The last buffer is the status word, which the kernel sets if an index is out of range.
  bool checks_indices = false;
};

/// Throws Unsupported, with the reason, for what the NPU cannot do.
Code generate(const Graph& body);

}  // namespace gkfuse::ascend
