// The elementwise operators in Halide, with the same meaning as in the interpreter.
#pragma once

#include "ir/operator.h"
#include "schedule/cpu/machine.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

/// The operands are bound in a Scope, in their register types, with equal lanes. `dtype` is the last one's type.
Expr apply(const Machine& machine, Op op, const std::vector<Expr>& operands, DType dtype, DType result);

}  // namespace gkfuse
