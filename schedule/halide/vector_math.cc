// The float32 polynomials are minimax fits of the relative error, on the ranges named beside them.
// Comparisons with NaN are false, so a clamp that is written as `limit < x ? limit : x` lets NaN through.
#include "schedule/halide/vector_math.h"

#include <cmath>
#include <initializer_list>
#include <numbers>

#include "schedule/erf_polynomials.h"
#include "schedule/halide/intrinsics.h"

namespace gkfuse::vector_math {
namespace {

using Halide::Float;
using Halide::Int;
using Halide::select;
using Halide::UInt;
using intrinsics::fma;

/// ln 2 in two parts. The first has few bits, so its product with any exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
/// Adding this rounds a small float32 to an integer, which then stands in the low bits.
constexpr double kRounder32 = 0x1.8p23;
constexpr double kRounder64 = 0x1.8p52;
constexpr int kBias32 = 127;
constexpr int kBias64 = 1023;
constexpr double kInfinity = INFINITY;

Expr like(const Expr& x, double number) { return hl::make_const(x.type(), number); }
Expr bits_of(const Expr& x) { return bits_as(UInt(x.type().bits()), x); }
Expr float_of(const Expr& bits) { return bits_as(Float(bits.type().bits()), bits); }
Expr word(const Expr& bits, uint64_t number) { return hl::make_const(bits.type(), number); }
Expr sign_bit(const Expr& x) { return word(bits_of(x), uint64_t{1} << (x.type().bits() - 1)); }
Expr at_most(const Expr& x, double limit) { return select(like(x, limit) < x, like(x, limit), x); }
Expr at_least(const Expr& x, double limit) { return select(like(x, limit) > x, like(x, limit), x); }

/// The coefficients go from the highest power down.
template <typename Numbers = std::initializer_list<double>>
Expr polynomial(const Expr& x, const Numbers& coefficients) {
  Expr sum;
  for (const double coefficient : coefficients)
    sum = sum.defined() ? fma(sum, x, like(x, coefficient)) : like(x, coefficient);
  return sum;
}

/// 2^k, for an integer k of the normal range. The low bits of `biased` hold k plus its type's bias.
Expr power_of_two(const Expr& biased) { return float_of(bits_of(biased) << (biased.type().bits() == 64 ? 52 : 23)); }

/// exp(x) = 2^k * (1 + excess)
struct Exponential {
  Expr biased_k;
  Expr excess;
};

/// The bias is added along with the rounder, at no cost.
Exponential split_exponential(const Expr& x, int bias = kBias32) {
  const Expr shifted = fma(x, like(x, std::numbers::log2e), like(x, kRounder32 + bias));
  const Expr k = shifted - like(x, kRounder32 + bias);
  const Expr r = fma(k, like(x, -kLn2Low), fma(k, like(x, -kLn2High), x));
  // (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2
  const Expr rest = polynomial(r, {0.00138825178, 0.00836653821, 0.0416672006, 0.166665435, 0.49999997});
  return {bits_of(shifted), fma(rest, r * r, r)};
}

/// x = 2^exponent * mantissa, with the mantissa in [sqrt(1/2), sqrt(2)). For positive normal x.
std::pair<Expr, Expr> split_logarithm(const Expr& x) {
  const Expr low_end = bits_of(like(x, 1 / std::numbers::sqrt2));
  const Expr exponent = bits_as(Int(32), bits_of(x) - low_end) >> 23;
  return {converted(Float(32), exponent), float_of(bits_of(x) - (bits_of(exponent) << 23))};
}

std::pair<Expr, Expr> split_any_logarithm(const Expr& x) {
  const Expr is_subnormal = x < like(x, 0x1p-126);
  const auto [exponent, mantissa] = split_logarithm(select(is_subnormal, x * like(x, 0x1p23), x));
  return {exponent - select(is_subnormal, like(x, 23), like(x, 0)), mantissa};
}

/// exponent * ln 2 + log(mantissa) + correction, where the correction is tiny.
Expr assemble_logarithm(const Expr& exponent, const Expr& mantissa, const Expr& correction) {
  const Expr f = mantissa - like(mantissa, 1);
  // (log(1 + f) - f) / f^2 for sqrt(1/2) <= 1 + f <= sqrt(2)
  const Expr rest = polynomial(
      f, {0.087348409, -0.143075258, 0.149179757, -0.165705085, 0.199620724, -0.250017554, 0.333339512, -0.499999911});
  return fma(exponent, like(f, kLn2High), fma(rest, f * f, fma(exponent, like(f, kLn2Low), correction)) + f);
}

/// `result` where x is positive and finite, and log(x) elsewhere.
Expr with_log_specials(const Expr& x, const Expr& result) {
  const Expr below = select(x == like(x, 0), like(x, -kInfinity), like(x, NAN));
  return select(x > like(x, 0), select(x < like(x, kInfinity), result, x), below);
}

/// sin(x + quarter_turns * pi / 2), for quarter_turns 0 or 1.
Expr sine(const Expr& x, int quarter_turns, const char* library_function) {
  // x = (k - quarter_turns / 2) * pi + r. In float64 with pi in two parts, r keeps its accuracy up to kLargest.
  constexpr double kLargest = 0x1p30;
  constexpr double kPiLow = 1.2246467991473532e-16;
  const Expr wide = converted(Float(64), x);
  const Expr shifted =
      fma(wide, like(wide, std::numbers::inv_pi), like(wide, quarter_turns / 2.0)) + like(wide, kRounder64);
  const Expr turns = shifted - like(wide, kRounder64) - like(wide, quarter_turns / 2.0);
  const Expr r = converted(Float(32), fma(turns, like(wide, -kPiLow), fma(turns, like(wide, -std::numbers::pi), wide)));
  // (sin(r) / r - 1) / r^2 in r^2, for |r| <= pi / 2
  const Expr rest = polynomial(r * r, {2.60562297e-06, -0.000198095353, 0.00833306555, -0.166666597});
  const Expr odd_turn = converted(UInt(32), bits_of(shifted)) << 31;
  const Expr near = float_of(bits_of(copy_sign(magnitude(fma(rest * (r * r), r, r)), r)) ^ odd_turn);
  const Expr is_far = magnitude(x) > like(x, kLargest);
  return branch(any_lane(is_far), select(is_far, call_per_lane(library_function, {x}), near), near);
}

/// |x|^y for finite nonzero x, through float64, where y * log|x| has bits to spare.
Expr positive_power(const Expr& base, const Expr& y) {
  const auto [exponent, mantissa] = split_any_logarithm(base);
  const Expr m = converted(Float(64), mantissa);
  const Expr s = (m - like(m, 1)) / (m + like(m, 1));
  const Expr atanh_series = s * polynomial(s * s, {2. / 13, 2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3, 2});
  const Expr log2_base = fma(atanh_series, like(m, std::numbers::log2e), converted(Float(64), exponent));
  const Expr t = at_least(at_most(log2_base * converted(Float(64), y), 200), -200);
  const Expr rounder = like(t, kRounder64 + kBias64);
  const Expr shifted = t + rounder;
  const Expr r = (t - (shifted - rounder)) * like(t, std::numbers::ln2);
  const Expr exp_series = polynomial(r, {1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1});
  return converted(Float(32), exp_series * power_of_two(shifted));
}

}  // namespace

Expr negate(const Expr& x) { return float_of(bits_of(x) ^ sign_bit(x)); }
Expr magnitude(const Expr& x) { return float_of(bits_of(x) & ~sign_bit(x)); }
Expr copy_sign(const Expr& positive, const Expr& sign_source) {
  return float_of(bits_of(positive) | (bits_of(sign_source) & sign_bit(sign_source)));
}

Expr exp(const Expr& x) {
  const auto [shifted, excess] = split_exponential(at_least(at_most(x, 89), -104), 2 * kBias32);
  // 2^k may lie outside the normal range, though each half of it does not. The rounder's bits shift out in both.
  const Expr half = shifted >> 1;
  const Expr scale = power_of_two(half);
  return fma(excess, scale, scale) * power_of_two(shifted - half);
}

// The scale is applied in two steps, so that a subnormal result is rounded once.
Expr exp_of_negative(const Expr& x) {
  const auto [biased_k, excess] = split_exponential(at_least(x, -104), kBias32 + 64);
  const Expr scale = power_of_two(biased_k);
  return fma(excess, scale, scale) * like(x, 0x1p-64);
}

Expr log(const Expr& x) {
  const auto [exponent, mantissa] = split_any_logarithm(x);
  return with_log_specials(x, assemble_logarithm(exponent, mantissa, like(x, 0)));
}

Expr log1p(const Expr& x) {
  const Expr sum = x + like(x, 1);
  const auto [exponent, mantissa] = split_logarithm(sum);
  const Expr lost = x - (sum - like(x, 1));
  return select(x == like(x, 0), x, with_log_specials(sum, assemble_logarithm(exponent, mantissa, lost / sum)));
}

Expr tanh(const Expr& x) {
  const Expr size = at_most(magnitude(x), 10);
  const auto [biased_k, excess] = split_exponential(size + size);
  const Expr scale = power_of_two(biased_k);
  const Expr expm1 = fma(excess, scale, scale - like(x, 1));
  return copy_sign(expm1 / (expm1 + like(x, 2)), x);
}

Expr erf(const Expr& x) {
  const Expr size = magnitude(x);
  const Expr rest = polynomial(x * x, kErfNearZero);
  const Expr log_tail = polynomial(at_most(size, 4) - like(x, 1), kErfLogTail);
  const auto [biased_k, excess] = split_exponential(log_tail);
  const Expr scale = power_of_two(biased_k);
  const Expr large = like(x, 1) - fma(excess, scale, scale);
  return copy_sign(select(size < like(x, 1), fma(rest, size, size), large), x);
}

Expr sigmoid(const Expr& x) {
  const Expr small = exp_of_negative(float_of(bits_of(x) | sign_bit(x)));
  return select(x < like(x, 0), small, like(x, 1)) / (small + like(x, 1));
}

Expr sin(const Expr& x) { return select(x == like(x, 0), x, sine(x, 0, "sinf")); }
Expr cos(const Expr& x) { return sine(x, 1, "cosf"); }

// The special cases are those of C's pow.
Expr pow(const Expr& x, const Expr& y) {
  const Expr base = magnitude(x);
  const Expr one = like(x, 1);
  const Expr zero = like(x, 0);
  const Expr infinity = like(x, kInfinity);
  const Expr is_integer = Halide::trunc(y) == y;
  const Expr half = y * like(x, 0.5);
  const Expr is_odd = is_integer && !(Halide::trunc(half) == half);

  const Expr extreme = select((base == zero) == (y < zero), infinity, zero);
  const Expr size =
      select(base == one, one, select(base == zero || base == infinity, extreme, positive_power(base, y)));
  const Expr has_no_real_root = x < zero && base < infinity && !is_integer;
  const Expr is_nan = !(x == x) || !(y == y) || has_no_real_root;
  return select(x == one || y == zero, one, select(is_nan, like(x, NAN), select(is_odd, copy_sign(size, x), size)));
}

}  // namespace gkfuse::vector_math
