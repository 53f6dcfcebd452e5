// The CPU's cost model.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// What each launch costs besides its loops.
constexpr double kLaunchNanoseconds = 300;

/// The cycles of loops that compute each term in tiles, as all but a matmul do.
double loop_cycles(const LoopNest& nest);

/// The predicted time of a loop nest on one core. A local tensor's bytes count with `local_share`.
double nanoseconds_of(const LoopNest& nest, double local_share = 0);

}  // namespace gkfuse
