// The meaning of each elementwise operator on one element.
#pragma once

#include <array>

#include "ir/operator.h"

namespace gkfuse {

/// An operator reads as many as it has operands.
using ScalarOperands = std::array<Scalar, 3>;

/// Whether implementations may differ in the last bits of a floating-point result.
constexpr bool is_approximate(Op op) { return (op >= Op::kExp && op <= Op::kACos) || op == Op::kPow; }

/// The result of an approximate operator, before it is rounded to its type.
Real approximate(Op op, const ScalarOperands& operands);

Scalar evaluate(Op op, DType result, const ScalarOperands& operands);

}  // namespace gkfuse
