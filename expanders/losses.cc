#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

Value sigmoid_loss(Value logits, Value labels) {
  return maximum(logits, 0) - logits * labels + log1p(exp(-abs(logits)));
}

Value sigmoid_loss_grad(Value logits, Value labels, Value dout) { return (sigmoid(logits) - labels) * dout; }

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

}  // namespace

std::vector<OpDef> loss_ops() {
  return {
      {.name = "SigmoidCrossEntropyWithLogits", .operands = {"logits", "labels"}, .formula = formula(sigmoid_loss)},
      {.name = "SigmoidCrossEntropyWithLogitsGrad",
       .operands = {"logits", "labels", "dout"},
       .formula = formula(sigmoid_loss_grad)},
      {.name = "SoftmaxCrossEntropyWithLogits", .operands = {"logits", "labels"}, .formula = formula(softmax_loss)},
  };
}

}  // namespace gkfuse
