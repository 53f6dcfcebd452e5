// The reference for CholeskyFactor.
#pragma once

#include "ir/reference/bounded.h"

namespace gkfuse {

/// The bounds are those of a backward-stable factorisation in float64 that is rounded once.
Bounded reference_cholesky(const Bounded& x, bool inverse);

}  // namespace gkfuse
