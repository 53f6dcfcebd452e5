// Deviations and norms along some axes.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kIsUnbiased{"unbiased"};
constexpr Attr<int64_t> kPower{"p"};
constexpr Attr<double> kEpsilon{"epsilon"};

Ints axes_of(const Attributes& attrs, Value x) {
  return attrs[attr::kAxes].empty() ? axis_range(0, x.rank()) : attrs[attr::kAxes];
}

Value total(const Attributes& attrs, Value x) {
  return x.builder().emit(Op::kReduceSum, {x},
                          {attr::kAxes(attrs[attr::kAxes]), attr::kKeepDims(attrs[attr::kKeepDims])});
}

Values deviation(const Attributes& attrs, Value x) {
  const Ints axes = axes_of(attrs, x);
  Extent count = 1;
  for (const int64_t axis : axes) count = count * x.shape()[normalize_axis(axis, x.rank())];
  const Value center = mean(x, axes);
  const Value squares = total(attrs, (x - center) * (x - center));
  const Value freedom = maximum(count_like(x, count) - (attrs[kIsUnbiased] ? 1 : 0), 0);
  return {sqrt(squares / freedom), reshape(center, squares.shape())};
}

Value norm(const Attributes& attrs, Value x) {
  const auto power = static_cast<double>(positive(attrs, kPower));
  const Value length = power == 1   ? total(attrs, abs(x))
                       : power == 2 ? sqrt(total(attrs, x * x))
                                    : binary(Op::kPow, total(attrs, binary(Op::kPow, abs(x), power)), 1 / power);
  return maximum(length, attrs[kEpsilon]);
}

Value unit_vectors(const Attributes& attrs, Value x) {
  return x / sqrt(maximum(sum(x * x, axes_of(attrs, x)), attrs[kEpsilon]));
}

Value unit_vectors_grad(const Attributes& attrs, Value x, Value y, Value dy) {
  const Ints axes = axes_of(attrs, x);
  return (dy - y * sum(y * dy, axes)) / maximum(sqrt(sum(x * x, axes)), attrs[kEpsilon]);
}

Value half_square_sum(Value x) { return sum_to_shape(x * x, {}) * 0.5; }

}  // namespace

std::vector<OpDef> statistics_ops() {
  const std::vector<AttrDef> normalising = {attr::kAxes.or_else({0}), kEpsilon.or_else(1e-4)};
  return {
      {.name = "ReduceStd",
       .operands = {"x"},
       .attrs = {attr::kAxes.or_else({}), kIsUnbiased.or_else(true), attr::kKeepDims.or_else(false)},
       .formula = formula(deviation),
       .note = "The standard deviation, and then the mean."},
      {.name = "LpNorm",
       .operands = {"x"},
       .attrs = {attr::kAxes.required(), kPower.or_else(2), attr::kKeepDims.or_else(false), kEpsilon.or_else(1e-12)},
       .formula = formula(norm),
       .note = "It is at least `epsilon`."},
      {.name = "L2Normalize",
       .operands = {"x"},
       .attrs = normalising,
       .formula = formula(unit_vectors),
       .note = "`epsilon` bounds the sum of squares."},
      {.name = "L2NormalizeGrad",
       .operands = {"x", "y", "dy"},
       .attrs = normalising,
       .formula = formula(unit_vectors_grad),
       .note = "`epsilon` bounds the norm."},
      {.name = "L2Loss", .operands = {"x"}, .formula = formula(half_square_sum)},
  };
}

}  // namespace gkfuse
