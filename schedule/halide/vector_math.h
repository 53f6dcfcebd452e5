// Math functions on float32 vectors, within 4 ULP and right at every special value.
//
// Halide's own give wrong answers for NaN, infinities and subnormals, and some are not vectorised. The results here
// share subexpressions, so pass them through common subexpression elimination.
#pragma once

#include "schedule/halide/halide_ir.h"

namespace gkfuse::vector_math {

// These work on the sign bit, for float32 or float64. Halide's negation is 0 - x, which loses the sign of zero.
Expr negate(const Expr& x);
Expr magnitude(const Expr& x);
Expr copy_sign(const Expr& positive, const Expr& sign_source);

Expr exp(const Expr& x);
/// For x <= 0 or NaN, in fewer instructions.
Expr exp_of_negative(const Expr& x);
Expr log(const Expr& x);
Expr log1p(const Expr& x);
Expr tanh(const Expr& x);
Expr erf(const Expr& x);
Expr sigmoid(const Expr& x);
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr pow(const Expr& x, const Expr& y);

}  // namespace gkfuse::vector_math
