// How each element type is held in memory and in registers, and the casts between them.
#pragma once

#include "ir/scalar.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

Halide::Type memory_type(DType dtype);
/// A float16 or bfloat16 is held as the float32 of the same value, and a complex64 as its bits.
Halide::Type register_type(DType dtype);

Expr from_memory(DType dtype, const Expr& stored);
Expr to_memory(DType dtype, const Expr& value);

Expr literal(Scalar scalar, int lanes = 1);

/// Rounds a float32 or float64 once to a floating-point `dtype`.
Expr round_to(DType dtype, const Expr& x);

/// The operator Cast.
Expr convert(const Expr& x, DType from, DType to);

}  // namespace gkfuse
