// The CPU's cost model.
#pragma once

#include "schedule/cpu/stages.h"

namespace gkfuse {

/// What each launch costs besides its stages.
constexpr double kLaunchNanoseconds = 300;

/// The predicted time of a stage on one core.
double nanoseconds_of(const Stage& stage);

}  // namespace gkfuse
