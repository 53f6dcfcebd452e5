// Interval arithmetic for the elementwise operators.
#pragma once

#include <span>

#include "ir/operator.h"
#include "ir/reference/bounded.h"

namespace gkfuse {

/// Holds every result that a correct implementation may give for operands within `operands`.
Range result_range(Op op, DType result, std::span<const Range> operands);

}  // namespace gkfuse
