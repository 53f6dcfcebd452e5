#include "schedule/ascend/math_functions.h"

#include <numbers>
#include <span>

#include "schedule/ascend/operand_notation.h"
#include "schedule/erf_polynomials.h"

namespace gkfuse::ascend {
namespace {

using enum DType;

Operand polynomial(const Operand& x, std::span<const double> coefficients) {
  Operand sum = x * coefficients[0] + coefficients[1];
  for (const double coefficient : coefficients.subspan(2)) sum = sum * x + coefficient;
  return sum;
}

/// x to the power of `halves` / 2, where each step rounds once.
Operand small_power(const Operand& x, int halves) {
  if (halves == 0) return like(x, 1);
  // Unlike a square root, a power takes -0 as +0 and -inf as +inf.
  const Operand base = halves % 2 == 0 ? x : select(equal(x, -kInfinity), like(x, kInfinity), x + 0);
  Operand result = halves % 2 == 0 ? base : sqrt(base);
  if (halves < 0) result = like(x, 1) / result;
  for (int left = (std::abs(halves) - 1) / 2; left > 0; --left) result = halves < 0 ? result / base : result * base;
  return result;
}

Operand nearest(const Operand& x) { return convert(convert(x, kInt32), kFloat32); }

/// x less k quarter turns. Each half of k and each part of pi/2 has at most 12 bits, so their products are exact.
Operand less_quarter_turns(const Operand& x, const Operand& k) {
  const Operand high = nearest(k * 0x1p-12) * 0x1p12;
  const std::array halves = {high, k - high};
  Operand rest = x;
  Operand lost = like(x, 0);
  for (const double part : {0x1.922p0, -0x1.2aep-18, -0x1.deap-31, 0x1.184p-44, 0x1.a62p-58, 0x1.8ccp-72}) {
    for (const Operand& half : halves) {
      const Operand step = half * -part;
      const Operand sum = rest + step;
      const Operand taken = sum - rest;
      lost = (rest - (sum - taken)) + (step - taken) + lost;
      rest = sum;
    }
  }
  return rest + lost;
}

/// The sine of x plus `shift` quarter turns. A larger x would need bits of pi that depend on its exponent.
Operand sine(const Operand& x, double shift) {
  constexpr double kLargest = 0x1p20;
  const Operand k = nearest(x * (2 * std::numbers::inv_pi));
  const Operand r = less_quarter_turns(x, k);
  const Operand z = r * r;
  const Operand odd = polynomial(z, std::array{-1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6}) * z * r + r;
  const Operand even = polynomial(z, std::array{-1. / 3628800, 1. / 40320, -1. / 720, 1. / 24, -1. / 2}) * z + 1;
  // One of -1, 0, 1 and 2.
  const Operand quadrant = k + shift - nearest((k + (shift - 0.5)) * 0.25) * 4;
  const Operand size = select(equal(magnitude(quadrant), 1), even, odd);
  const Operand value = select(less(magnitude(quadrant - 0.5), 1), size, -size);
  return select(compare(Op::kLessEqual, magnitude(x), kLargest), shift == 0 ? select(equal(x, 0), x, value) : value,
                NAN);
}

/// The leading 8 bits. Products of these are exact, which stands in for a wider type.
Operand head(const Operand& x) { return convert(convert(x, kBFloat16), kFloat32); }

/// log(x) as a head and a small rest, for a positive and finite x, of which `rough` is the plain logarithm.
std::pair<Operand, Operand> long_log(const Operand& x, const Operand& rough) {
  // x = 2^k * m, with m near 1. The head of a rough power of two is exact, and each half of k is in range.
  const Operand k = nearest(rough * std::numbers::log2e);
  const Operand half = nearest(k * 0.5);
  const Operand m = x * head(exp(half * -std::numbers::ln2)) * head(exp((half - k) * std::numbers::ln2));
  // log(m) = 2 atanh(s), where s = f / (2 + f).
  const Operand f = m - 1;
  const Operand divisor = m + 1;
  const Operand s = head(f / divisor);
  const Operand s_rest = (f - s * 2 - s * head(f) - s * (f - head(f))) / divisor;
  const Operand whole_s = s + s_rest;
  const Operand z = whole_s * whole_s;
  const Operand series = whole_s * z * polynomial(z, std::array{2. / 11, 2. / 9, 2. / 7, 2. / 5, 2. / 3});
  constexpr double kLn2Head = 0.693145751953125;  // Its product with any k is exact.
  const Operand leading = head(rough);
  return {leading, k * kLn2Head - leading + s * 2 + (k * (std::numbers::ln2 - kLn2Head) + s_rest * 2 + series)};
}

/// x^y for x >= 0. An error in y log x is the result's relative error, so that product needs extra bits.
Operand positive_power(const Operand& x, const Operand& y) {
  const Operand rough = log(x);
  const auto [leading, rest] = long_log(x, rough);
  const Operand large = head(y) * leading;
  const Operand small = (y - head(y)) * leading + y * rest;
  const Operand sum = large + small;
  const Operand plain = y * rough;
  const Operand is_in_range = less(magnitude(plain), 110);
  return exp(select(is_in_range, sum, plain)) * select(is_in_range, large - sum + small + 1, 1);
}

}  // namespace

Operand sin(const Operand& x) { return sine(x, 0); }
Operand cos(const Operand& x) { return sine(x, 1); }

/// Near 0, the fifth step of Lambert's continued fraction.
Operand tanh(const Operand& x) {
  const Operand z = x * x;
  const Operand near = x * (z * (z * -14 - 315) / ((z * 15 + 420) * z + 945) + 1);
  const Operand far = like(x, -2) / (exp(magnitude(x) * 2) + 1) + 1;
  return select(less(z, 0.5), near, select(less(x, 0), -far, far));
}

Operand erf(const Operand& x) {
  const Operand size = magnitude(x);
  const Operand near = polynomial(x * x, kErfNearZero) * x + x;
  const Operand far = -exp(polynomial(binary(Op::kMinimum, size, 4) - 1, kErfLogTail)) + 1;
  return select(compare(Op::kGreaterEqual, size, 1), select(less(x, 0), -far, far), near);
}

Operand sigmoid(const Operand& x) {
  const Operand small = exp(-magnitude(x));
  return select(less(x, 0), small, 1) / (small + 1);
}

/// The quotient makes up for what the sum lost.
Operand log1p(const Operand& x) {
  const Operand sum = x + 1;
  return select(equal(sum, 1), x, select(equal(x, kInfinity), x, log(sum) * (x / (sum - 1))));
}

/// From 2^23 on, every float32 is an integer.
Operand to_integer(Op rounding, const Operand& x) {
  const Operand whole = convert(convert(x, kInt32, rounding), kFloat32);
  return select(less(magnitude(x), 0x1p23), select(equal(whole, 0), x * 0, whole), x);
}

/// The special cases are those of C's pow.
Operand power(const Operand& x, const Operand& y) {
  if (y.constant) {
    const Real halves = 2 * y.constant->real();
    if (halves == std::trunc(halves) && std::abs(halves) <= 6) return small_power(x, static_cast<int>(halves));
  }
  const Operand base = magnitude(x);
  const Operand size = select(equal(base, 1), like(x, 1), positive_power(base, y));
  const auto is_integer = [](const Operand& value) { return equal(to_integer(Op::kTrunc, value), value); };
  // Only its reciprocal shows the sign of a zero.
  const Operand is_negative = less(x + like(x, 1) / x, 0);
  const Operand of_integer = select(is_integer(y * 0.5), size, select(is_negative, -size, size));
  const Operand of_fraction = select(less(x, 0), select(equal(base, kInfinity), size, NAN), size);
  return select(equal(y, 0), like(x, 1), select(is_integer(y), of_integer, of_fraction));
}

}  // namespace gkfuse::ascend
