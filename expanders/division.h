// The signs `/`, `//` and `%` as numpy means them. RealDiv and FloorDiv have MindSpore's meanings instead.
#pragma once

#include <optional>

#include "ir/operator.h"

namespace gkfuse {

const OpDef& true_divide_op();
const OpDef& floor_divide_op();
const OpDef& remainder_op();

/// The type that a plain number takes in one of these operators, beside a tensor of integers or booleans. Empty for
/// other operators, and where it takes the tensor's type as usual.
std::optional<DType> type_of_number_beside_integers(const OpDef& op, bool is_real);

/// FloorDivide of two numbers. `y` is not 0.
double floor_divide(double x, double y);

}  // namespace gkfuse
