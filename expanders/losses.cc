// Losses and their gradients.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<std::string> kReduction{"reduction"};
constexpr Attr<bool> kIsGrad{"is_grad"};
constexpr Attr<double> kBeta{"beta"};
constexpr Attr<int64_t> kIgnored{"ignore_index"};

constexpr double kLeastProbability = 1e-12;

Value sigmoid_loss(Value logits, Value labels) {
  return maximum(logits, 0) - logits * labels + log1p(exp(-abs(logits)));
}

Value sigmoid_loss_grad(Value logits, Value labels, Value dout) { return (sigmoid(logits) - labels) * dout; }

const std::string& reduction_of(const Attributes& attrs) {
  if (attrs[kReduction] == "batchmean") throw BadInput("only KLDivLoss has the reduction 'batchmean'");
  return attrs[kReduction];
}

/// What the sum of the losses is divided by.
Value divisor(const Attributes& attrs, Value losses) {
  return count_like(losses, reduction_of(attrs) == "mean" ? element_count(losses.shape()) : 1);
}

Value reduced(const Attributes& attrs, Value losses) {
  return attrs[kReduction] == "none" ? losses : sum_to_shape(losses, {}) / divisor(attrs, losses);
}

Values binary_cross_entropy(const Values& operands, const Attributes& attrs) {
  const Value x = operands[0];
  const Value y = operands[1];
  require_shape(y, x.shape(), "labels");
  const Value losses = (y - 1) * log(1 - x + kLeastProbability) - y * log(x + kLeastProbability);
  return {reduced(attrs, operands.size() == 3 ? losses * broadcast_to(operands[2], x.shape()) : losses)};
}

Value weighted_sigmoid_loss(const Attributes& attrs, Value logits, Value labels, Value weight, Value positive) {
  const Value surprise = maximum(-logits, 0) + log1p(exp(-abs(logits)));
  return reduced(attrs, ((1 - labels) * logits + ((positive - 1) * labels + 1) * surprise) * weight);
}

Value weighted_sigmoid_loss_grad(const Attributes& attrs, Value dout, Value logits, Value labels, Value weight,
                                 Value positive) {
  const Value pull = positive * labels;
  const Value grad = ((pull + (1 - labels)) * sigmoid(logits) - pull) * dout * weight;
  return grad / divisor(attrs, logits);
}

Values binary_cross_entropy_grad(const Values& operands, const Attributes& attrs) {
  const Value x = operands[0];
  require_shape(operands[1], x.shape(), "labels");
  const Value grad = (x - operands[1]) / maximum(x * (1 - x), kLeastProbability) * as_scalar(operands[2]);
  return {(operands.size() == 4 ? grad * broadcast_to(operands[3], x.shape()) : grad) / divisor(attrs, x)};
}

double beta_of(const Attributes& attrs) {
  if (attrs[kBeta] > 0) return attrs[kBeta];
  throw BadInput("expected 'beta' to be positive, found {}", attrs[kBeta]);
}

Value smooth_l1(const Attributes& attrs, Value x, Value target) {
  const double beta = beta_of(attrs);
  const Value distance = abs(x - target);
  return reduced(attrs, select(distance < beta, 0.5 * distance * distance / beta, distance - 0.5 * beta));
}

Value smooth_l1_grad(const Attributes& attrs, Value x, Value target, Value dout) {
  const Value difference = x - target;
  const Value one = x.builder().constant(x.dtype(), 1);
  const double beta = beta_of(attrs);
  const Value slope = select(difference <= -beta, -one, select(difference >= beta, one, difference / beta));
  return slope * as_scalar(dout) / divisor(attrs, difference);
}

Value divergence_divisor(const Attributes& attrs, Value losses) {
  if (attrs[kReduction] != "batchmean") return divisor(attrs, losses);
  return count_like(losses, losses.rank() > 0 ? losses.shape()[0] : 1);
}

Value divergence(const Attributes& attrs, Value logarithms, Value target) {
  const Value losses = keep_where(target > 0, target * (log(target) - logarithms));
  return attrs[kReduction] == "none" ? losses : sum_to_shape(losses, {}) / divergence_divisor(attrs, losses);
}

Value divergence_grad(const Attributes& attrs, Value dout, Value logarithms, Value target) {
  require_shape(target, logarithms.shape(), "target");
  return -target * as_scalar(dout) / divergence_divisor(attrs, target);
}

/// Whether each class is its row's label. No class is for a label that is ignored.
Value labelled(const Attributes& attrs, Value logits, Value labels, Value weight) {
  require_rank(logits, 2, "logits");
  require_shape(labels, {logits.shape()[0]}, "labels");
  require_shape(weight, {logits.shape()[1]}, "weight");
  require_indices(labels);
  const Value counts =
      binary(Op::kNotEqual, byte_size(labels.dtype()) < 4 ? cast(labels, DType::kInt32) : labels, attrs[kIgnored]);
  const Value classes = checked(attrs, keep_where(counts, labels), 0, logits.shape()[1]);
  return both(is_class(classes, 1, logits.shape()[1]), reshape(counts, {logits.shape()[0], 1}));
}

Values negative_likelihood(const Attributes& attrs, Value logits, Value labels, Value weight) {
  const Value is_label = labelled(attrs, logits, labels, weight);
  const Value losses = reshape(sum(keep_where(is_label, -logits * weight), {1}), labels.shape());
  const Value total_weight = sum_to_shape(sum(keep_where(is_label, weight), {1}), {});
  if (attrs[kReduction] == "none") return {losses, total_weight};
  const Value total = sum_to_shape(losses, {});
  return {reduction_of(attrs) == "sum" ? total : total / total_weight, total_weight};
}

Value negative_likelihood_grad(const Attributes& attrs, Value logits, Value dout, Value labels, Value weight,
                               Value total_weight) {
  const Value is_label = labelled(attrs, logits, labels, weight);
  const Value pull =
      -weight * (attrs[kReduction] == "none" ? reshape(dout, {labels.shape()[0], 1}) : reshape(dout, {}));
  return keep_where(is_label, reduction_of(attrs) == "mean" ? pull / reshape(total_weight, {}) : pull);
}

// MindSpore clamps the probability at 1e-6, which caps the loss at 13.8. Log-sum-exp needs no clamp.
Values softmax_loss(Value logits, Value labels) {
  require_shape(labels, logits.shape(), "labels");
  const SoftmaxParts softmax = softmax_parts(logits, {-1});
  Shape rows = logits.shape();
  rows.pop_back();
  // A class that is masked with -inf and has no label adds 0, not NaN.
  const Value terms = keep_where(binary(Op::kNotEqual, labels, 0), labels * softmax.logarithm);
  return {reshape(-sum(terms, {-1}), rows), softmax.probability - labels};
}

Value sparse_softmax_loss(const Attributes& attrs, Value logits, Value labels) {
  require_rank(logits, 2, "logits");
  require_shape(labels, {logits.shape()[0]}, "labels");
  const Value is_label = is_class(checked(attrs, labels, 0, logits.shape()[1]), 1, logits.shape()[1]);
  const SoftmaxParts softmax = softmax_parts(logits, {1});
  const Value rows = count_like(logits, logits.shape()[0]);
  if (attrs[kIsGrad]) return (softmax.probability - cast(is_label, logits.dtype())) / rows;
  return reshape(sum(sum(keep_where(is_label, -softmax.logarithm), {1}), {0}), {}) / rows;
}

}  // namespace

std::vector<OpDef> loss_ops() {
  return {
      {.name = "SigmoidCrossEntropyWithLogits", .operands = {"logits", "labels"}, .formula = formula(sigmoid_loss)},
      {.name = "SigmoidCrossEntropyWithLogitsGrad",
       .operands = {"logits", "labels", "dout"},
       .formula = formula(sigmoid_loss_grad)},
      {.name = "BCEWithLogitsLoss",
       .operands = {"logits", "labels", "weight", "pos_weight"},
       .attrs = {kReduction.or_else("mean")},
       .formula = formula(weighted_sigmoid_loss)},
      {.name = "BinaryCrossEntropyWithLogitsBackward",
       .operands = {"dout", "logits", "labels", "weight", "pos_weight"},
       .attrs = {kReduction.or_else("mean")},
       .formula = formula(weighted_sigmoid_loss_grad)},
      {.name = "SoftmaxCrossEntropyWithLogits", .operands = {"logits", "labels"}, .formula = formula(softmax_loss)},
      {.name = "SparseSoftmaxCrossEntropyWithLogits",
       .operands = {"logits", "labels"},
       .attrs = {kIsGrad.or_else(false), kChecksIndices.or_else(true)},
       .formula = formula(sparse_softmax_loss),
       .note = "The batch's mean loss, or its gradient. A label out of range is an error."},
      {.name = "BinaryCrossEntropy",
       .operands = {"x", "labels", "weight?"},
       .attrs = {kReduction.or_else("mean")},
       .formula = binary_cross_entropy,
       .note = "Each logarithm gets 1e-12 added to its argument. The mean divides by the number of elements."},
      {.name = "BinaryCrossEntropyGrad",
       .operands = {"x", "labels", "dout", "weight?"},
       .attrs = {kReduction.or_else("mean")},
       .formula = binary_cross_entropy_grad},
      {.name = "SmoothL1Loss",
       .operands = {"x", "target"},
       .attrs = {kBeta.or_else(1), kReduction.or_else("none")},
       .formula = formula(smooth_l1)},
      {.name = "SmoothL1LossGrad",
       .operands = {"x", "target", "dout"},
       .attrs = {kBeta.or_else(1), kReduction.or_else("none")},
       .formula = formula(smooth_l1_grad)},
      {.name = "KLDivLoss",
       .operands = {"logarithms", "target"},
       .attrs = {kReduction.or_else("mean")},
       .formula = formula(divergence),
       .note = "The reduction `batchmean` divides by the first extent."},
      {.name = "KLDivLossGrad",
       .operands = {"dout", "logarithms", "target"},
       .attrs = {kReduction.or_else("mean")},
       .formula = formula(divergence_grad)},
      {.name = "NLLLoss",
       .operands = {"logits", "labels", "weight"},
       .attrs = {kReduction.or_else("mean"), kIgnored.or_else(-100), kChecksIndices.or_else(true)},
       .formula = formula(negative_likelihood),
       .note = "The loss, and then the sum of the labels' weights, by which a mean divides."},
      {.name = "NLLLossGrad",
       .operands = {"logits", "dout", "labels", "weight", "total_weight"},
       .attrs = {kReduction.or_else("mean"), kIgnored.or_else(-100), kChecksIndices.or_else(true)},
       .formula = formula(negative_likelihood_grad)},
  };
}

}  // namespace gkfuse
