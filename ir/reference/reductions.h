// The operators that combine many elements into one.
#pragma once

#include "ir/operator.h"
#include "ir/reference/bounded.h"

namespace gkfuse {

Bounded reference_reduction(Op op, const Bounded& x, const Attributes& attrs, const TensorType& result);
Bounded reference_scan(Op op, const Bounded& x, const Attributes& attrs);
Bounded reference_segment_sum(const Bounded& x, const Bounded& ids, const TensorType& result);
Bounded reference_contraction(const Bounded& a, const Bounded& b, const TensorType& result);

}  // namespace gkfuse
