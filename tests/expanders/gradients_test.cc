// Each gradient against central differences of its forward operator, in float64.
#include "ir/reference/interpreter.h"
#include "plugin/pipeline.h"
#include "tests/support/testing.h"

namespace gkfuse {
namespace {

class Gradient : public testing::Test {
 protected:
  /// `gradient` must be that of sum(y * dy) with respect to the input `of`.
  void check(Value y, Value gradient, Value of) {
    constexpr double kStep = 1e-6;
    const Graph graph = reference_form(g.with_outputs({sum(y * dy, {0, 1}), gradient}));
    const NamedTensors inputs = inputs_for(graph);
    const std::string& name = std::ranges::find(graph.inputs(), of.id(), &Port::value)->name;
    const auto loss_with = [&](int64_t index, double shift) {
      NamedTensors moved = clone(inputs);
      moved[name].set(index, Scalar::of(kFloat64, inputs.at(name).at(index).real() + shift));
      return numbers_of(interpret(graph, moved).at("y0").value)[0];
    };
    Numbers slopes(inputs.at(name).size());
    for (int64_t i = 0; i < std::ssize(slopes); ++i)
      slopes[i] = (loss_with(i, kStep) - loss_with(i, -kStep)) / (2 * kStep);
    EXPECT_THAT(numbers_of(run_fused(graph, inputs).at("y1")), is_near(slopes));
  }

  Value op(const std::string& name, const Values& operands, const Attributes& attrs = {}) {
    return g.op(name, operands, attrs)[0];
  }

  TestGraph g;
  const Value x = g.in({3, 4}, kFloat64);
  const Value dy = g.in({3, 4}, kFloat64);
  const Value labels = g.in({3, 4}, kFloat64);
  const Value gamma = g.in({4}, kFloat64);
  const Value beta = g.in({4}, kFloat64);
};

TEST_F(Gradient, OfActivations) {
  check(op("GeLU", {x}), op("GeLUGrad", {dy, x, x}), x);
  check(sigmoid(x), op("SigmoidGrad", {sigmoid(x), dy}), x);
  check(unary(Op::kTanh, x), op("TanhGrad", {unary(Op::kTanh, x), dy}), x);
  check(sqrt(x), op("SqrtGrad", {sqrt(x), dy}), x);
}

TEST_F(Gradient, OfSoftmaxOnEitherAxis) {
  for (const int64_t axis : {0, -1}) {
    const Attributes attrs = {attr::kAxes({axis})};
    const Value y = op("Softmax", {x}, attrs);
    const Value log_y = op("LogSoftmax", {x}, attrs);
    check(y, op("SoftmaxGrad", {y, dy}, attrs), x);
    check(y, op("SoftmaxBackward", {dy, y}, attrs), x);
    check(y * 3, op("SoftmaxGradExt", {dy, y, g.constant(kFloat64, 3)}, attrs), x);
    check(log_y, op("LogSoftmaxGrad", {log_y, dy}, attrs), x);
  }
}

TEST_F(Gradient, OfTheSigmoidLoss) {
  check(op("SigmoidCrossEntropyWithLogits", {x, labels}), op("SigmoidCrossEntropyWithLogitsGrad", {x, labels, dy}), x);
}

TEST_F(Gradient, OfLayerNorm) {
  const Attributes attrs = {{"epsilon", 0.25}};
  const Values forward = g.op("LayerNorm", {x, gamma, beta}, attrs);
  const Values backward = g.op("LayerNormGrad", {x, dy, forward[2], forward[1], gamma}, attrs);
  check(forward[0], backward[0], x);
  check(forward[0], backward[1], gamma);
  check(forward[0], backward[2], beta);
}

}  // namespace
}  // namespace gkfuse
