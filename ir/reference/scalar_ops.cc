#include "ir/reference/scalar_ops.h"

#include <algorithm>
#include <cmath>

#include "ir/errors.h"

namespace gkfuse {
namespace {

template <typename Float>
Float math_function(Op op, Float x, Float y) {
  // clang-format off
  switch (op) {
    case Op::kExp: return std::exp(x);
    case Op::kLog: return std::log(x);
    case Op::kLog1p: return std::log1p(x);
    case Op::kTanh: return std::tanh(x);
    case Op::kErf: return std::erf(x);
    case Op::kSigmoid: return 1 / (1 + std::exp(-x));
    case Op::kSin: return std::sin(x);
    case Op::kCos: return std::cos(x);
    case Op::kACos: return std::acos(x);
    case Op::kPow: return std::pow(x, y);
    default: throw std::logic_error("not a math function");
  }
  // clang-format on
}

double floor_mod(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

// Rounding a float64 result again to float32 or less gives the exactly rounded result for all of these.
double float_arithmetic(Op op, double x, double y) {
  // clang-format off
  switch (op) {
    case Op::kNeg: return -x;
    case Op::kAbs: return std::abs(x);
    case Op::kFloor: return std::floor(x);
    case Op::kCeil: return std::ceil(x);
    case Op::kRound: return std::nearbyint(x);
    case Op::kTrunc: return std::trunc(x);
    case Op::kSqrt: return std::sqrt(x);
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kDiv: return x / y;
    case Op::kFloorDiv: return std::floor(x / y);
    case Op::kFloorMod: return floor_mod(x, y);
    default: throw std::logic_error("not floating-point arithmetic");
  }
  // clang-format on
}

uint64_t integer_power(Scalar base, Scalar exponent) {
  if (exponent.real() < 0 && std::abs(base.real()) != 1) return 0;
  uint64_t result = 1;
  uint64_t square = base.integer();
  for (uint64_t rest = exponent.bits; rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1) != 0) result *= square;
  }
  return result;
}

uint64_t integer_division(Op op, Scalar a, Scalar b) {
  if (b.bits == 0) return 0;
  const auto x = static_cast<__int128_t>(a.real());
  const auto y = static_cast<__int128_t>(b.real());
  const bool rounds_down = op != Op::kDiv && x % y != 0 && (x < 0) != (y < 0);
  const __int128_t quotient = x / y - (rounds_down ? 1 : 0);
  return static_cast<uint64_t>(op == Op::kFloorMod ? x - quotient * y : quotient);
}

uint64_t shifted(Op op, Scalar x, Scalar count) {
  const bool loses_all = count.real() < 0 || count.real() >= static_cast<Real>(8 * byte_size(x.dtype));
  if (op == Op::kLeftShift) return loses_all ? 0 : x.bits << count.bits;
  if (x.real() >= 0) return loses_all ? 0 : x.bits >> count.bits;
  return ~(loses_all ? 0 : ~static_cast<uint64_t>(x.integer()) >> count.bits);
}

uint64_t integer_arithmetic(Op op, Scalar a, Scalar b) {
  // clang-format off
  switch (op) {
    case Op::kNeg: return -a.bits;
    case Op::kAbs: return a.real() < 0 ? -a.bits : a.bits;
    case Op::kFloor: case Op::kCeil: case Op::kRound: case Op::kTrunc: return a.bits;
    case Op::kAdd: return a.bits + b.bits;
    case Op::kSub: return a.bits - b.bits;
    case Op::kMul: return a.bits * b.bits;
    case Op::kDiv: case Op::kFloorDiv: case Op::kFloorMod: return integer_division(op, a, b);
    case Op::kPow: return integer_power(a, b);
    case Op::kBitwiseAnd: return a.bits & b.bits;
    case Op::kBitwiseOr: return a.bits | b.bits;
    case Op::kBitwiseXor: return a.bits ^ b.bits;
    case Op::kLeftShift: case Op::kRightShift: return shifted(op, a, b);
    default: throw std::logic_error("not integer arithmetic");
  }
  // clang-format on
}

/// NaN wins, and +0 is above -0, so that the order of the operands never matters.
Scalar extreme(bool wants_larger, Scalar a, Scalar b) {
  const Real x = a.real();
  const Real y = b.real();
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) ? a : b;
  const bool a_is_larger = x == y ? !std::signbit(x) : x > y;
  return a_is_larger == wants_larger ? a : b;
}

Scalar truth(bool holds) { return {DType::kBool, holds ? 1U : 0U}; }

}  // namespace

Real approximate(Op op, const ScalarOperands& operands) {
  const Real x = operands[0].real();
  const Real y = operands[1].real();
  // Only a finite number needs the extra bits, and glibc's powl is wrong for -inf to the -2^63.
  if (operands[0].dtype == DType::kFloat64 && std::isfinite(x)) return math_function(op, x, y);
  return math_function(op, static_cast<double>(x), static_cast<double>(y));
}

Scalar evaluate(Op op, DType result, const ScalarOperands& operands) {
  const auto& [a, b, c] = operands;
  // clang-format off
  switch (op) {
    case Op::kIsNan: return truth(std::isnan(a.real()));
    case Op::kIsInf: return truth(std::isinf(a.real()));
    case Op::kLogicalNot: return truth(a.bits == 0);
    case Op::kLogicalAnd: return truth(a.bits != 0 && b.bits != 0);
    case Op::kLogicalOr: return truth(a.bits != 0 || b.bits != 0);
    case Op::kEqual: return truth(a.real() == b.real());
    case Op::kNotEqual: return truth(a.real() != b.real());
    case Op::kLess: return truth(a.real() < b.real());
    case Op::kLessEqual: return truth(a.real() <= b.real());
    case Op::kGreater: return truth(a.real() > b.real());
    case Op::kGreaterEqual: return truth(a.real() >= b.real());
    case Op::kMaximum: return extreme(true, a, b);
    case Op::kMinimum: return extreme(false, a, b);
    case Op::kSelect: return a.bits != 0 ? b : c;
    case Op::kCReal: return Scalar::wrap(result, a.bits);
    case Op::kCImag: return Scalar::wrap(result, a.bits >> 32);
    case Op::kComplex: return {result, a.bits | b.bits << 32};
    default: break;
  }
  // clang-format on
  if (op == Op::kCast) {
    if (a.dtype == result) return a;
    return is_integer(a.dtype) && is_integer(result) ? Scalar::wrap(result, a.integer()) : Scalar::of(result, a.real());
  }
  if (is_integer(result)) return Scalar::wrap(result, integer_arithmetic(op, a, b));
  if (is_approximate(op)) return Scalar::of(result, approximate(op, operands));
  return Scalar::of(result, float_arithmetic(op, static_cast<double>(a.real()), static_cast<double>(b.real())));
}

}  // namespace gkfuse
