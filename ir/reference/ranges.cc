// Rounding is monotone, so where an operator is monotone in each operand, the rounded results at the corners of the
// operands' ranges bound it. The cases here are the places where an operator is not.
#include "ir/reference/ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

/// What a math function may be off by, in units in the last place of float32 or float64.
constexpr int kMathUlps = 4;

Range around(DType dtype, Real center, Real inherited) {
  if (!std::isfinite(center)) return {Scalar::of(dtype, center), Scalar::of(dtype, center)};
  const FloatFormat format = float_format(widened(dtype));
  const int exponent = std::max(std::ilogb(std::abs(center) + inherited), 1 - format.max_exponent);
  const Real radius = inherited + std::ldexp(Real{kMathUlps}, exponent - format.fraction_bits);
  // No math function crosses zero by an error of its own. Without this, a square root of a tiny exp could be NaN.
  const Real low = center >= inherited && !std::signbit(center) ? std::max<Real>(center - radius, 0) : center - radius;
  return {Scalar::of(dtype, low), Scalar::of(dtype, center + radius)};
}

Range at_point(Op op, DType result, const ScalarOperands& point) {
  if (is_approximate(op) && is_float(result)) return around(result, approximate(op, point), 0);
  const Scalar value = evaluate(op, result, point);
  return {value, value};
}

Range over_corners(Op op, DType result, std::span<const Range> operands) {
  std::optional<Range> hull;
  for (unsigned corner = 0; corner < 1U << operands.size(); ++corner) {
    ScalarOperands point;
    bool is_new = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool takes_high = (corner >> i & 1) != 0;
      point[i] = takes_high ? operands[i].high : operands[i].low;
      is_new = is_new && !(takes_high && operands[i].is_exact());
    }
    if (!is_new) continue;
    const Range range = at_point(op, result, point);
    hull = hull ? hull->hull(range) : range;
  }
  return *hull;
}

bool may_be_zero(Range range) { return !range.is_exact() && range.contains(0); }
bool may_be_infinite(Range range) { return std::isinf(range.low.real()) || std::isinf(range.high.real()); }

/// Whether the operator has a pole, a jump or a wrap-around between the corners.
bool is_irregular(Op op, DType result, Range a, Range b) {
  if (is_integer(result) && is_integer(a.low.dtype)) return op != Op::kMaximum && op != Op::kMinimum;
  if (op == Op::kMul) return (may_be_zero(a) && may_be_infinite(b)) || (may_be_zero(b) && may_be_infinite(a));
  if (op == Op::kDiv || op == Op::kFloorDiv) return may_be_zero(b) || (may_be_zero(a) && b.contains(0));
  if (op == Op::kFloorMod) return true;
  if (op == Op::kPow) return b.is_exact() ? may_be_zero(a) && b.low.real() <= 0 : !(a.low.real() > 0);
  if (op == Op::kEqual || op == Op::kNotEqual) return a.low.real() <= b.high.real() && b.low.real() <= a.high.real();
  return false;
}

}  // namespace

Range result_range(Op op, DType result, std::span<const Range> operands) {
  const Range a = operands.front();
  const Range b = operands.back();
  if (std::ranges::all_of(operands, &Range::is_exact)) return over_corners(op, result, operands);
  if (op == Op::kSelect) return !a.is_exact() ? operands[1].hull(b) : a.low.bits != 0 ? operands[1] : b;
  if (op == Op::kComplex || op == Op::kCReal || op == Op::kCImag) {
    return {evaluate(op, result, {a.low, b.low}), evaluate(op, result, {a.high, b.high})};
  }
  const bool may_be_nan = is_float(a.low.dtype) && (a.is_anything() || b.is_anything());
  if (may_be_nan || is_irregular(op, result, a, b)) return Range::anything(result);
  if (op == Op::kSin || op == Op::kCos) {
    if (may_be_infinite(a)) return Range::anything(result);
    return around(result, approximate(op, {a.low}), a.high.real() - a.low.real());  // The slope is at most 1.
  }
  const Range corners = over_corners(op, result, operands);
  if (!may_be_zero(a) || (op != Op::kAbs && op != Op::kPow && op != Op::kCast)) return corners;
  return corners.hull(at_point(op, result, {Scalar::of(a.low.dtype, 0), b.low}));
}

}  // namespace gkfuse
