// The factorisation that a library runs.
#pragma once

#include "ir/dtype.h"

namespace gkfuse {

/// Factors the matrices from `first` on, in float64 whatever `dtype` is. `x` and `y` point at the first of all.
void factor_cholesky(DType dtype, int64_t side, bool inverse, int64_t first, int64_t count, const void* x, void* y);

}  // namespace gkfuse
