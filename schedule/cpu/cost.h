// The CPU's cost model.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// What each launch costs besides its nests.
constexpr double kLaunchNanoseconds = 300;

/// The predicted time of a nest on one core.
double nanoseconds_of(const LoopNest& nest);

}  // namespace gkfuse
