// The arithmetic that a single term takes.
#pragma once

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

/// The type that an elementwise term is computed in. A product with a mask is exact, and so needs no rounding to half
/// precision.
DType working_type(const LoopSpace& space, const Term& term);

/// The core cycles that a term takes for one vector, without its operands: reciprocal throughputs on Zen 3, rounded.
double cycles_of(const LoopSpace& space, const Term& term);

}  // namespace gkfuse
