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

/// An angle as whole quarter turns, of which only the last two bits count, and a rest of at most an eighth of a turn.
struct QuarterTurns {
  Operand whole;
  Operand radians;
};

/// Multiplies x by 192 bits of 2/pi. Each half of x and each piece of that has 12 bits, so their products are exact,
/// and so is dropping their whole parts.
QuarterTurns in_quarter_turns(const Operand& x) {
  constexpr std::array kPieces = {0xA2F, 0x983, 0x6E4, 0xE44, 0x152, 0x9FC, 0x275, 0x7D1,
                                  0xF53, 0x4DD, 0xC0D, 0xB62, 0x959, 0x93C, 0x439, 0x041};
  // It keeps the last pieces within the range of float32.
  constexpr double kScale = 0x1p90;
  // From here on a float32 is a multiple of four.
  constexpr double kLarge = 0x1p30;
  const Operand scaled = x * (1 / kScale);
  const Operand high = scaled * 4097 - (scaled * 4097 - scaled);
  const std::array halves = {high, scaled - high};
  Operand whole = x.emitter->constant(kInt32, 0);
  const auto fraction = [&](const Operand& turns) {
    const Operand count = convert(turns, kInt32);
    whole = count + whole;
    return turns - convert(count, kFloat32);
  };
  Operand rest = like(x, 0);
  Operand lost = like(x, 0);
  double weight = kScale;
  for (const int piece : kPieces) {
    weight *= 0x1p-12;
    for (const Operand& half : halves) {
      const Operand step =
          fraction(binary(Op::kMinimum, binary(Op::kMaximum, half * (piece * weight), -kLarge), kLarge));
      const Operand sum = step + rest;
      lost = lost_in_sum(step, rest, sum) + lost;
      rest = fraction(sum);
    }
  }
  // A small x needs none of this, and would have underflowed.
  return {whole, select(less(magnitude(x), 0.75), x, (rest + lost) * (std::numbers::pi / 2))};
}

/// The sine of x plus `shift` quarter turns.
Operand sine(const Operand& x, int shift) {
  const auto [whole, r] = in_quarter_turns(x);
  const Operand z = r * r;
  const Operand odd = polynomial(z, std::array{-1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6}) * z * r + r;
  const Operand even = polynomial(z, std::array{-1. / 3628800, 1. / 40320, -1. / 720, 1. / 24, -1. / 2}) * z + 1;
  // The last two bits become the first, and so one of -2, -1, 0 and 1.
  const Operand quadrant = convert((whole + shift) * 0x1p30, kFloat32) * 0x1p-30;
  const Operand size = select(equal(magnitude(quadrant), 1), even, odd);
  const Operand value = select(less(quadrant, 0), -size, size);
  return shift == 0 ? select(equal(x, 0), x, value) : value;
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

Operand lost_in_sum(const Operand& a, const Operand& b, const Operand& sum) {
  const Operand taken = sum - a;
  return (a - (sum - taken)) + (b - taken);
}

/// From the series of the arcsine, at no more than a half.
Operand acos(const Operand& x) {
  constexpr int kTerms = 11;
  std::array<double, kTerms> series{};
  double ratio = 1;
  for (int n = 1; n <= kTerms; ++n) {
    ratio *= (2 * n - 1.0) / (2 * n);
    series[kTerms - n] = ratio / (2 * n + 1);
  }
  const Operand is_small = less(magnitude(x), 0.5);
  const Operand z = select(is_small, x * x, -magnitude(x) * 0.5 + 0.5);
  const Operand s = select(is_small, x, sqrt(z));
  const Operand arcsine = polynomial(z, series) * z * s + s;
  return select(is_small, -arcsine + std::numbers::pi / 2,
                select(less(x, 0), arcsine * -2 + std::numbers::pi, arcsine * 2));
}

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
