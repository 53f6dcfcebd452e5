// Cross-entropy losses and their gradients.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<std::string> kReduction{"reduction"};
constexpr Attr<bool> kIsGrad{"is_grad"};

Value sigmoid_loss(Value logits, Value labels) {
  return maximum(logits, 0) - logits * labels + log1p(exp(-abs(logits)));
}

Value sigmoid_loss_grad(Value logits, Value labels, Value dout) { return (sigmoid(logits) - labels) * dout; }

Value reduced(const Attributes& attrs, Value losses) {
  const std::string& how = attrs[kReduction];
  if (how == "none") return losses;
  if (how != "mean" && how != "sum") throw BadInput("expected the reduction none, mean or sum, found '{}'", how);
  return reshape((how == "mean" ? mean : sum)(losses, axis_range(0, losses.rank())), {});
}

Values binary_cross_entropy(const Values& operands, const Attributes& attrs) {
  constexpr double kLeastProbability = 1e-12;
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
  return attrs[kReduction] == "mean" ? grad / count_like(grad, element_count(logits.shape())) : grad;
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
  };
}

}  // namespace gkfuse
