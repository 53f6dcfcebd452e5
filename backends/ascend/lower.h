// From a scheduled nest to tile IR.
#pragma once

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// Halide's loops for the nest's schedule, around its instructions. Nothing orders the pipes yet.
Routine lower(Nest nest);

}  // namespace gkfuse::ascend
