#pragma once

#include "fusion/loop_space.h"

namespace gkfuse {

/// The core cycles that a term takes for one vector, without its operands: reciprocal throughputs on Zen 3, rounded.
double cycles_of(const LoopSpace& space, const Term& term);

}  // namespace gkfuse
