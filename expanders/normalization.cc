#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kBeginNormAxis{"begin_norm_axis"};
constexpr Attr<int64_t> kBeginParamsAxis{"begin_params_axis"};
constexpr Attr<double> kEpsilon{"epsilon"};

Ints normalized_axes(const Attributes& attrs, Value x) {
  return axis_range(normalize_axis(attrs[kBeginNormAxis], x.rank()), x.rank());
}

Shape parameter_shape(const Attributes& attrs, Value x) {
  const Shape shape = x.shape();
  return {shape.begin() + static_cast<ptrdiff_t>(normalize_axis(attrs[kBeginParamsAxis], x.rank())), shape.end()};
}

Values layer_norm(const Attributes& attrs, Value x, Value gamma, Value beta) {
  require_shape(gamma, parameter_shape(attrs, x), "gamma");
  require_shape(beta, parameter_shape(attrs, x), "beta");
  const Ints axes = normalized_axes(attrs, x);
  const Value center = mean(x, axes);
  const Value centered = x - center;
  const Value variance = mean(centered * centered, axes);
  return {centered * (1 / sqrt(variance + attrs[kEpsilon])) * gamma + beta, center, variance};
}

Values layer_norm_grad(const Attributes& attrs, Value x, Value dy, Value variance, Value center, Value gamma) {
  const Ints axes = normalized_axes(attrs, x);
  Shape statistics = x.shape();
  for (const int64_t axis : axes) statistics[axis] = 1;
  require_shape(dy, x.shape(), "dy");
  require_shape(gamma, parameter_shape(attrs, x), "gamma");
  const Value scale = 1 / sqrt(reshape(variance, statistics) + attrs[kEpsilon]);
  const Value normal = (x - reshape(center, statistics)) * scale;
  const Value grad = dy * gamma;
  return {scale * (grad - mean(grad, axes) - normal * mean(grad * normal, axes)),
          sum_to_shape(dy * normal, gamma.shape()), sum_to_shape(dy, gamma.shape())};
}

}  // namespace

std::vector<OpDef> normalization_ops() {
  return {
      {.name = "LayerNorm",
       .operands = {"x", "gamma", "beta"},
       .attrs = {kBeginNormAxis.or_else(1), kBeginParamsAxis.or_else(1), kEpsilon.or_else(1e-7)},
       .formula = formula(layer_norm)},
      {.name = "LayerNormGrad",
       .operands = {"x", "dy", "variance", "mean", "gamma"},
       .attrs = {kBeginNormAxis.or_else(1), kBeginParamsAxis.or_else(1), kEpsilon.or_else(1e-12)},
       .formula = formula(layer_norm_grad)},
  };
}

}  // namespace gkfuse
