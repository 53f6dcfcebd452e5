// Mathematical functions that are no basic operators. Each keeps its relative accuracy near its zeros.
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

using std::numbers::pi;

/// The constant term comes first.
Value polynomial(Value x, std::span<const double> coefficients) {
  Value total = x.builder().constant(x.dtype(), coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) total = total * x + coefficients[i];
  return total;
}

/// It holds for -0 too.
Value has_minus(Value x) { return either(x < 0, 1 / x < 0); }

/// For 0 <= t <= 1. Past tan(pi / 8) the angle is measured from the diagonal, so that Taylor's series is short.
Value small_angle(Value t) {
  const Value is_steep = t > std::numbers::sqrt2 - 1;
  const Value u = select(is_steep, (t - 1) / (t + 1), t);
  std::vector<double> series(t.dtype() == DType::kFloat64 ? 20 : 9);
  for (size_t n = 0; n < series.size(); ++n) series[n] = (n % 2 == 0 ? 1 : -1) / static_cast<double>(2 * n + 1);
  const Value angle = u * polynomial(u * u, series);
  return select(is_steep, angle + pi / 4, angle);
}

Value arc_tangent_2(Value y, Value x) {
  const Value across = abs(x);
  const Value up = abs(y);
  const Value slope = select(equal(across, up), cast(up > 0, x.dtype()), minimum(across, up) / maximum(across, up));
  Value angle = small_angle(slope);
  angle = select(up > across, pi / 2 - angle, angle);
  angle = select(has_minus(x), pi - angle, angle);
  return select(has_minus(y), -angle, angle);
}

Value cosine_of(Value sine) { return sqrt((1 - sine) * (1 + sine)); }
Value arc_tangent(Value x) { return arc_tangent_2(x, x.builder().constant(x.dtype(), 1)); }
Value arc_sine(Value x) { return arc_tangent_2(x, cosine_of(x)); }
Value arc_tangent_grad(Value x, Value dy) { return dy / (1 + x * x); }
Value arc_sine_grad(Value x, Value dy) { return dy / cosine_of(x); }
Value arc_cosine_grad(Value x, Value dy) { return -dy / cosine_of(x); }

Value times_logarithm(Value x, Value y) { return keep_where(either(!equal(x, 0), unary(Op::kIsNan, y)), x * log(y)); }

/// From the root of the exponential, which overflows no sooner than the result.
Value hyperbolic_cosine(Value x) {
  const Value root = exp(abs(x) * 0.5);
  return root * (root * 0.5) + 0.5 / root / root;
}

Value hyperbolic_sine(Value x) { return tanh(x) * hyperbolic_cosine(x); }

/// For z >= 0 it is `exp(-z^2) t p(2t - 1)`, with t = 1 / (1 + z / 2). A least-squares fit gave p, to within 2e-8.
Value complementary_error(Value x) {
  if (x.dtype() != DType::kFloat32) throw Unsupported("its formula has the precision of float32");
  constexpr std::array kFit = {0.510791354,     0.343580342,    0.139735928,   0.0182210886,
                               -0.0107533281,   -0.00323938266, 0.00153333405, 0.000419828502,
                               -0.000300443728, -2.6774059e-05, 3.80690144e-05};
  constexpr double kUnderflow = 10.2;
  const Value z = minimum(abs(x), kUnderflow);
  const Value t = 1 / (1 + z * 0.5);
  // The square of a short number is exact, and exp would magnify any rounding of it.
  const Value coarse = floor(z * 64) * (1.0 / 64);
  const Value tail = t * polynomial(2 * t - 1, kFit) * exp((coarse - z) * (coarse + z)) * exp(-coarse * coarse);
  return select(x < 0, 2 - tail, tail);
}

}  // namespace

std::vector<OpDef> function_ops() {
  return {
      {.name = "Expm1", .operands = {"x"}, .formula = formula(expm1)},
      {.name = "Erfc", .operands = {"x"}, .formula = formula(complementary_error), .note = "Not for float64."},
      {.name = "Atan", .operands = {"x"}, .formula = formula(arc_tangent)},
      {.name = "Atan2", .operands = {"y", "x"}, .formula = formula(arc_tangent_2)},
      {.name = "Asin", .operands = {"x"}, .formula = formula(arc_sine)},
      {.name = "AtanGrad", .operands = {"x", "dy"}, .formula = formula(arc_tangent_grad)},
      {.name = "AsinGrad", .operands = {"x", "dy"}, .formula = formula(arc_sine_grad)},
      {.name = "ACosGrad", .operands = {"x", "dy"}, .formula = formula(arc_cosine_grad)},
      {.name = "Xlogy",
       .operands = {"x", "y"},
       .formula = formula(times_logarithm),
       .note = "`x * log(y)`, which is 0 where x is, unless y is NaN."},
      {.name = "Sinh", .operands = {"x"}, .formula = formula(hyperbolic_sine)},
      {.name = "Cosh", .operands = {"x"}, .formula = formula(hyperbolic_cosine)},
  };
}

}  // namespace gkfuse
