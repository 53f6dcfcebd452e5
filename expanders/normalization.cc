// Layer, group and batch normalisation, and their gradients.
#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/two_passes.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kBeginNormAxis{"begin_norm_axis"};
constexpr Attr<int64_t> kBeginParamsAxis{"begin_params_axis"};
constexpr Attr<double> kEpsilon{"epsilon", "eps"};
constexpr Attr<int64_t> kGroups{"num_groups"};
constexpr Attr<Ints> kNormalizedShape{"normalized_shape"};
constexpr Attr<double> kMomentum{"momentum"};
constexpr Attr<bool> kIsTraining{"is_training"};
constexpr Attr<Ints> kShapeGamma{"shape_gamma"};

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

/// Without scale and shift; then the mean, and the reciprocal of the deviation.
Values standardised(const Attributes& attrs, Value x, const Ints& axes) {
  const Value center = mean(x, axes);
  const Value centered = x - center;
  const Value scale = 1 / sqrt(mean(centered * centered, axes) + attrs[kEpsilon]);
  return {centered * scale, center, scale};
}

Values layer_norm_ext(const Attributes& attrs, Value x, Value gamma, Value beta) {
  const size_t count = attrs[kNormalizedShape].size();
  if (count == 0 || count > x.rank())
    throw BadInput("expected 'normalized_shape' to be the end of {}", to_string(x.shape()));
  Values results = standardised(attrs, x, axis_range(x.rank() - count, x.rank()));
  results[0] = results[0] * gamma + beta;
  require_shape(results[0], x.shape(), "the result");
  return results;
}

Values group_norm(const Attributes& attrs, Value x, Value gamma, Value beta) {
  const Shape line = channel_shape(x, "NCHW");
  const Shape shape = x.shape();
  const int64_t groups = positive(attrs, kGroups);
  const std::optional<Extent> each = line[0].divided_by(groups);
  if (!each) throw BadInput("{} channels do not divide into {} groups", to_string(line[0]), groups);
  const Values parts =
      standardised(attrs, reshape(x, {shape[0], groups, *each * element_count({shape.begin() + 2, shape.end()})}), {2});
  return {reshape(parts[0], shape) * reshape(gamma, line) + reshape(beta, line), reshape(parts[1], {shape[0], groups}),
          reshape(parts[2], {shape[0], groups})};
}

/// The axes along which `center` does not vary are the normalised ones.
Value layer_norm_x_grad(const Attributes& attrs, Value dy, Value x, Value variance, Value center, Value gamma) {
  require_shape(dy, x.shape(), "dy");
  require_rank(center, x.rank(), "mean");
  require_shape(variance, center.shape(), "variance");
  Ints axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](int64_t axis) { return center.shape()[axis] != 1 || x.shape()[axis] == 1; });
  const Value scale = 1 / sqrt(variance + attrs[kEpsilon]);
  const Value normal = (x - center) * scale;
  const Value grad = dy * gamma;
  require_shape(normal * grad, x.shape(), "the product of the operands");
  return scale * (grad - mean(grad, axes) - normal * mean(grad * normal, axes));
}

Values group_norm_grad(const Attributes& attrs, Value dy, Value x, Value center, Value scale, Value gamma) {
  require_shape(dy, x.shape(), "dy");
  const Shape line = channel_shape(x, "NCHW");
  const Shape shape = x.shape();
  const Shape groups = {shape[0], positive(attrs, kGroups), 1};
  const std::optional<Extent> each = line[0].divided_by(groups[1]);
  if (!each) throw BadInput("{} channels do not divide into {} groups", to_string(line[0]), attrs[kGroups]);
  const Shape grouped = {groups[0], groups[1], *each * element_count({shape.begin() + 2, shape.end()})};
  const Value normal = (reshape(x, grouped) - reshape(center, groups)) * reshape(scale, groups);
  const Value grad = reshape(dy * reshape(gamma, line), grouped);
  const Value dx = reshape(scale, groups) * (grad - mean(grad, {2}) - normal * mean(grad * normal, {2}));
  return {reshape(dx, shape), reshape(sum_to_shape(dy * reshape(normal, shape), line), {line[0]}),
          reshape(sum_to_shape(dy, line), {line[0]})};
}

Values parameter_grads(const Attributes& attrs, Value dy, Value x, Value variance, Value center, const Shape& shape) {
  require_shape(dy, x.shape(), "dy");
  return {sum_to_shape(dy * ((x - center) * (1 / sqrt(variance + attrs[kEpsilon]))), shape), sum_to_shape(dy, shape)};
}

Values layer_norm_parameter_grads(const Attributes& attrs, Value dy, Value x, Value variance, Value center) {
  require_rank(center, x.rank(), "mean");
  require_shape(variance, center.shape(), "variance");
  return parameter_grads(attrs, dy, x, variance, center, {attrs[kShapeGamma].begin(), attrs[kShapeGamma].end()});
}

Values layer_norm_grad(const Attributes& attrs, Value x, Value dy, Value variance, Value center, Value gamma) {
  Shape statistics = x.shape();
  for (const int64_t axis : normalized_axes(attrs, x)) statistics[axis] = 1;
  require_shape(gamma, parameter_shape(attrs, x), "gamma");
  variance = reshape(variance, statistics);
  center = reshape(center, statistics);
  const Value dx = layer_norm_x_grad(attrs, dy, x, variance, center, gamma);
  const Values sums = parameter_grads(attrs, dy, x, variance, center, gamma.shape());
  return {dx, sums[0], sums[1]};
}

/// Lines per-channel vectors up with a batch.
class Channels {
 public:
  Channels(const Attributes& attrs, Value x)
      : shape_(channel_shape(x, attrs[kFormat])), others_(axis_range(0, x.rank())) {
    others_.erase(others_.end() - std::ssize(shape_));
  }

  Value spread(Value vector) const {
    require_shape(as_vector(vector), {shape_[0]}, "each per-channel operand");
    return reshape(vector, shape_);
  }
  Value sum_of(Value x) const { return reshape(sum(x, others_), {shape_[0]}); }
  Value mean_of(Value x) const { return reshape(mean(x, others_), {shape_[0]}); }
  /// In one pass if it can, since a channel is often too large for the cache.
  Value variance_of(Value x) const {
    const bool in_one_pass = x.dtype() == DType::kFloat32;
    return reshape(in_one_pass ? reduce(Op::kReduceVariance, x, others_) : variance_in_two_passes(x, others_),
                   {shape_[0]});
  }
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
  const Value factor = as_vector(scale) / sqrt(as_vector(variance) + attrs[kEpsilon]);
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
  const Value variance = channels.variance_of(x);
  const Value count = channels.count_of(x);
  const double weight = attrs[kMomentum];
  Values results = batch_norm(attrs, x, scale, bias, center, variance);
  const auto blend = [&](Value old, Value now) {
    return select(count > 0, old * (1 - weight) + reshape(now, old.shape()) * weight, old);
  };
  results.insert(results.end(),
                 {blend(moving_center, center), blend(moving_variance, variance * (count / (count - 1)))});
  return results;
}

Values batch_norm_grad(const Attributes& attrs, Value dy, Value x, Value scale, Value center, Value variance) {
  require_shape(dy, x.shape(), "dy");
  const Channels channels(attrs, x);
  const Value inverse = 1 / sqrt(as_vector(variance) + attrs[kEpsilon]);
  const Value centered = x - channels.spread(center);
  const Value along = channels.sum_of(dy * centered) * inverse;
  const Value total = channels.sum_of(dy);
  if (attrs[kIsTraining]) {
    const Value count = channels.count_of(x);
    dy = dy - channels.spread(total / count) - centered * channels.spread(along * inverse / count);
  }
  return {dy * channels.spread(as_vector(scale) * inverse), along, total};
}

Values batch_sums(const Attributes& attrs, Value x) {
  const Channels channels(attrs, x);
  return {channels.sum_of(x), channels.sum_of(x * x)};
}

Values batch_parameter_grads(const Attributes& attrs, Value dy, Value x, Value center, Value variance) {
  require_shape(dy, x.shape(), "grads");
  require_shape(as_vector(variance), as_vector(center).shape(), "batch_variance");
  const Channels channels(attrs, x);
  return {channels.sum_of(dy * (x - channels.spread(center))) / sqrt(as_vector(variance) + attrs[kEpsilon]),
          channels.sum_of(dy)};
}

}  // namespace

std::vector<OpDef> normalization_ops() {
  return {
      {.name = "LayerNorm",
       .operands = {"x", "gamma", "beta"},
       .attrs = {kBeginNormAxis.or_else(1), kBeginParamsAxis.or_else(1), kEpsilon.or_else(1e-7)},
       .formula = formula(layer_norm)},
      {.name = "LayerNormExt",
       .operands = {"x", "gamma", "beta"},
       .attrs = {kNormalizedShape.required(), kEpsilon.or_else(1e-5)},
       .formula = formula(layer_norm_ext),
       .note = "Gives y, the mean, and the reciprocal of the deviation, as GroupNorm does."},
      {.name = "GroupNorm",
       .operands = {"x", "gamma", "beta"},
       .attrs = {kGroups.required(), kEpsilon.or_else(1e-5)},
       .formula = formula(group_norm)},
      {.name = "LayerNormGrad",
       .operands = {"x", "dy", "variance", "mean", "gamma"},
       .attrs = {kBeginNormAxis.or_else(1), kBeginParamsAxis.or_else(1), kEpsilon.or_else(1e-12)},
       .formula = formula(layer_norm_grad)},
      {.name = "LayerNormXBackprop",
       .operands = {"dy", "x", "variance", "mean", "gamma"},
       .attrs = {kEpsilon.or_else(1e-12)},
       .formula = formula(layer_norm_x_grad),
       .note = "The normalised axes are those on which `mean` has extent 1."},
      {.name = "LayerNormBetaGammaBackprop",
       .operands = {"dy", "x", "variance", "mean"},
       .attrs = {kShapeGamma.required(), kEpsilon.or_else(1e-12)},
       .formula = formula(layer_norm_parameter_grads),
       .note = "The gradient of gamma, then that of beta."},
      {.name = "BatchNorm",
       .operands = {"x", "scale", "bias", "mean", "variance"},
       .attrs = {kIsTraining.or_else(false), kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_norm_inference)},
      {.name = "BatchNormTraining",
       .aliases = {"FusedBatchNorm"},
       .operands = {"x", "scale", "bias", "moving_mean", "moving_variance"},
       .attrs = {kEpsilon.or_else(1e-5), kMomentum.or_else(0.1), kFormat.or_else("NCHW")},
       .updates = {{.result = 5, .operand = 3}, {.result = 6, .operand = 4}},
       .formula = formula(batch_norm_training),
       .note = "Gives y, then the batch's mean and biased variance twice. `momentum` weighs the batch, whose variance "
               "is blended in without its bias. An empty batch leaves the moving statistics as they are."},
      {.name = "BatchNormGrad",
       .operands = {"dy", "x", "scale", "mean", "variance"},
       .attrs = {kIsTraining.or_else(false), kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_norm_grad)},
      {.name = "FusedBatchNormGrad",
       .operands = {"dy", "x", "scale", "mean", "variance"},
       .attrs = {kIsTraining.or_else(true), kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_norm_grad),
       .note = "The last operand is the variance itself, as FusedBatchNorm gives it."},
      {.name = "BNTrainingReduce",
       .operands = {"x"},
       .attrs = {kFormat.or_else("NCHW")},
       .formula = formula(batch_sums),
       .note = "Each channel's sum, and its sum of squares."},
      {.name = "BNTrainingUpdateGrad",
       .operands = {"grads", "x", "batch_mean", "batch_variance"},
       .attrs = {kEpsilon.or_else(1e-5), kFormat.or_else("NCHW")},
       .formula = formula(batch_parameter_grads)},
      {.name = "GroupNormGrad",
       .operands = {"dy", "x", "mean", "rstd", "gamma"},
       .attrs = {kGroups.required()},
       .formula = formula(group_norm_grad)},
  };
}

}  // namespace gkfuse
