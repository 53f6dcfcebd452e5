// Has Halide work out a nest's loops, and the bounds of its tiles.
#pragma once

#include "schedule/ascend/nest.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse::ascend {

/// The variables for a dynamic extent, and for the size of a tile that is shared out at the launch.
std::string extent_name(Axis axis);
std::string tile_name(Axis axis);

/// Applies the nest's schedule in Halide, and gives the loops that Halide makes of it. The outermost runs over the
/// tasks. Each leaf evaluates a call with a step's number, and then the start and the length of its tile on each axis.
Stmt scheduled_loops(const Nest& nest);

}  // namespace gkfuse::ascend
