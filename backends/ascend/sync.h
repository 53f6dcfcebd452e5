// Orders the work of a core's pipes.
#pragma once

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// Inserts the flags that hand tiles from pipe to pipe, and the barriers within a pipe. None can be done without.
Routine synchronized(Routine routine);

}  // namespace gkfuse::ascend
