// Losses and their gradients.
#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

/// The weights are optional, and the only operands that broadcast.
Rule logistic_loss(const char* op, size_t operands) {
  Rule rule = like(op);
  rule.emit = [=](const Arguments& a) {
    Values values = a.tensors(operands);
    values.insert(values.end(), {a.in_result_type("weight", 1), a.in_result_type("pos_weight", 1)});
    const Shape shape = a["logits"].tensor().shape();
    for (const Value weight : {values.end()[-2], values.back()}) {
      if (Shape common = broadcast(shape, weight.shape()); common != shape) {
        throw UnequalShapes(common, shape, "the weights {} do not broadcast to {}", to_string(weight.shape()),
                            to_string(shape));
      }
    }
    return a.apply(op, values);
  };
  return of_one_shape(std::move(rule), {"logits", "labels"});
}

/// On the CPU, a probability outside [0, 1] is an error.
Values binary_cross_entropy(const Arguments& a) {
  Values operands = a.tensors(3);
  Value& x = operands[0];
  if (a.is_on_cpu()) x = failing_if(either(x > 1, x < 0), x);
  return a.apply("BinaryCrossEntropy", operands);
}

}  // namespace

void add_losses(Rules& rules) {
  rules.add_alike({"SigmoidCrossEntropyWithLogits", "SigmoidCrossEntropyWithLogitsGrad"}, gradient);
  rules.add_alike(
      {"SoftmaxCrossEntropyWithLogits", "NLLLoss", "NLLLossGrad", "BinaryCrossEntropyGrad", "KLDivLossGrad", "L2Loss"},
      on_floats);
  rules.add_alike({"SmoothL1Loss", "SmoothL1LossGrad", "KLDivLoss"}, [](Rule rule) {
    return on_floats(of_one_shape(std::move(rule), {"x", "logarithms", "target"}));
  });
  rules.add({"SparseSoftmaxCrossEntropyWithLogits"}, kept(like("SparseSoftmaxCrossEntropyWithLogits"), kOwnKernel));
  rules.add({"BinaryCrossEntropy"},
            {"BinaryCrossEntropy", {"x", "labels", "weight", "reduction"}, binary_cross_entropy});
  rules.add({"BCEWithLogitsLoss"}, logistic_loss("BCEWithLogitsLoss", 2));
  rules.add({"BinaryCrossEntropyWithLogitsBackward"}, logistic_loss("BinaryCrossEntropyWithLogitsBackward", 3));
}

}  // namespace gkfuse::mindspore
