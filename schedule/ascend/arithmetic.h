// The elementwise operators, from the instructions that the vector unit has.
#pragma once

#include "schedule/ascend/emitter.h"

namespace gkfuse::ascend {

/// The type in which UB holds a value: float16 for a byte or a truth. Throws Unsupported for one that the NPU lacks.
DType held_type(DType dtype);

/// The operands are in their held types, and `dtype` is the last one's own. Throws Unsupported.
Operand apply(Op op, const std::vector<Operand>& operands, DType dtype, DType result);

}  // namespace gkfuse::ascend
