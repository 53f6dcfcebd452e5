#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kBeginNormAxis{"begin_norm_axis"};
constexpr Attr<int64_t> kBeginParamsAxis{"begin_params_axis"};
constexpr Attr<double> kEpsilon{"epsilon"};
constexpr Attr<double> kMomentum{"momentum"};
constexpr Attr<bool> kIsTraining{"is_training"};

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

/// Lines per-channel vectors up with a batch.
class Channels {
 public:
  Channels(const Attributes& attrs, Value x)
      : shape_(channel_shape(x, attrs[kFormat])), others_(axis_range(0, x.rank())) {
    others_.erase(others_.end() - std::ssize(shape_));
  }

  Value spread(Value vector) const {
    require_shape(vector, {shape_[0]}, "each per-channel operand");
    return reshape(vector, shape_);
  }
  Value sum_of(Value x) const { return reshape(sum(x, others_), {shape_[0]}); }
  Value mean_of(Value x) const { return reshape(mean(x, others_), {shape_[0]}); }
  /// How many elements each channel has.
  Value count_of(Value x) const {
    Shape shape = x.shape();
    shape.end()[-std::ssize(shape_)] = 1;
    return count_like(x, element_count(shape));
  }

 private:
  Shape shape_;
  Ints others_;
};

/// The last four results are the statistics that were used, twice over.
Values batch_norm(const Attributes& attrs, Value x, Value scale, Value bias, Value center, Value variance) {
  const Channels channels(attrs, x);
  const Value factor = scale / sqrt(variance + attrs[kEpsilon]);
  return {(x - channels.spread(center)) * channels.spread(factor) + channels.spread(bias), center, variance, center,
          variance};
}

Values batch_norm_inference(const Attributes& attrs, Value x, Value scale, Value bias, Value center, Value variance) {
  if (attrs[kIsTraining]) throw Unsupported("with 'is_training' it is the operator BatchNormTraining");
  return batch_norm(attrs, x, scale, bias, center, variance);
}

Values batch_norm_training(const Attributes& attrs, Value x, Value scale, Value bias, Value moving_center,
                           Value moving_variance) {
  const Channels channels(attrs, x);
  const Value center = channels.mean_of(x);
  const Value centered = x - channels.spread(center);
  const Value variance = channels.mean_of(centered * centered);
  const Value count = channels.count_of(x);
  const double weight = attrs[kMomentum];
  Values results = batch_norm(attrs, x, scale, bias, center, variance);
  results.push_back(moving_center * (1 - weight) + center * weight);
  results.push_back(moving_variance * (1 - weight) + variance * (count / (count - 1)) * weight);
  return results;
}

Values batch_norm_grad(const Attributes& attrs, Value dy, Value x, Value scale, Value center, Value variance) {
  require_shape(dy, x.shape(), "dy");
  const Channels channels(attrs, x);
  const Value inverse = 1 / sqrt(variance + attrs[kEpsilon]);
  const Value centered = x - channels.spread(center);
  const Value along = channels.sum_of(dy * centered) * inverse;
  const Value total = channels.sum_of(dy);
  if (attrs[kIsTraining]) {
    const Value count = channels.count_of(x);
    dy = dy - channels.spread(total / count) - centered * channels.spread(along * inverse / count);
  }
  return {dy * channels.spread(scale * inverse), along, total};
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
      {.name = "BatchNorm",
       .operands = {"x", "scale", "bias", "mean", "variance"},
       .attrs = {kIsTraining.or_else(false), kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_norm_inference)},
      {.name = "BatchNormTraining",
       .operands = {"x", "scale", "bias", "moving_mean", "moving_variance"},
       .attrs = {kEpsilon.or_else(1e-5), kMomentum.or_else(0.1), kFormat.or_else("NCHW")},
       .updates = {{.result = 5, .operand = 3}, {.result = 6, .operand = 4}},
       .formula = formula(batch_norm_training)},
      {.name = "BatchNormGrad",
       .operands = {"dy", "x", "scale", "mean", "variance"},
       .attrs = {kIsTraining.or_else(false), kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_norm_grad)},
  };
}

}  // namespace gkfuse
