// Nothing in kernel JSON says which dynamic extents are equal, so that is found from what the operators need.
#pragma once

#include <optional>
#include <vector>

#include "ir/operator.h"

namespace gkfuse {

/// A symbol, and the extent that it turned out to be.
using Tie = Bindings::value_type;

/// Empty unless `extent` is a symbol that `other` does not hold.
std::optional<Tie> tie_of(const Extent& extent, const Extent& other);

/// Few ties under which the operator takes its operands, to be applied in order. Empty if it needs none, or none help.
std::vector<Tie> ties_needed(const OpDef& op, std::vector<TensorType> operands, const Attributes& attrs);

}  // namespace gkfuse
