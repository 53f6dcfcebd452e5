// The functions of float32 that the vector unit lacks, from the instructions that it has.
#pragma once

#include "schedule/ascend/emitter.h"

namespace gkfuse::ascend {

Operand acos(const Operand& x);
Operand sin(const Operand& x);
Operand cos(const Operand& x);
Operand tanh(const Operand& x);
Operand erf(const Operand& x);
Operand sigmoid(const Operand& x);
Operand log1p(const Operand& x);
Operand to_integer(Op rounding, const Operand& x);
Operand power(const Operand& x, const Operand& y);

/// Exactly what rounding took from `sum`, which is a + b, if that is finite.
Operand lost_in_sum(const Operand& a, const Operand& b, const Operand& sum);

}  // namespace gkfuse::ascend
