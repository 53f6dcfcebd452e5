// Activations, the softmax, and their gradients.
#include <numbers>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

// GeLU's tanh form is x * (1 + tanh(u)) / 2, with u = sqrt(2 / pi) * (x + 0.044715 x^3). That equals x * sigmoid(2u),
// which does not cancel for negative x.
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

Value gelu_gate(Value x) { return sigmoid(x * (kGeluLinear + kGeluCubic * (x * x))); }
Value gelu(Value x) { return x * gelu_gate(x); }

Value gelu_grad(Value dy, Value x, Value /*y*/) {
  const Value gate = gelu_gate(x);
  return dy * (gate + gate * (1 - gate) * x * (kGeluLinear + 3 * kGeluCubic * (x * x)));
}

Value relu(Value x) { return maximum(x, 0); }
Value relu_grad(Value dy, Value x) { return keep_where(x > 0, dy); }
Value relu6(Value x) { return minimum(maximum(x, 0), 6); }
Value relu6_grad(Value dy, Value x) { return keep_where(both(x > 0, x <= 6), dy); }
Value hard_sigmoid(Value x) { return relu6(x + 3) / 6; }
Value hard_sigmoid_grad(Value dy, Value x) { return keep_where(!either(x <= -3, x >= 3), dy / 6); }
Value hard_swish(Value x) { return keep_where(!(x < -3), x * relu6(x + 3) / 6); }

Value hard_swish_grad(Value dy, Value x) { return keep_where(!(x < -3), select(x > 3, dy, dy * (2 * x + 3) / 6)); }

Value silu(Value x) { return x * sigmoid(x); }

Value silu_grad(Value dy, Value x) {
  const Value gate = sigmoid(x);
  return dy * gate + (1 - gate) * gate * (x * dy);
}

Value softplus(Value x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
Value softplus_grad(Value dy, Value x) { return dy * sigmoid(x); }
Value sigmoid_grad(Value y, Value dy) { return (1 - y) * (y * dy); }
Value tanh_grad(Value y, Value dy) { return dy * (1 - y * y); }
Value softsign(Value x) { return x / (abs(x) + 1); }

constexpr Attr<double> kKeepProb{"keep_prob"};
constexpr Attr<double> kNegativeSlope{"negative_slope"};
constexpr Attr<double> kAlpha{"alpha"};
constexpr Attr<double> kBeta{"beta"};
constexpr Attr<double> kLambda{"lambd"};
constexpr Attr<double> kThreshold{"threshold"};
constexpr Attr<std::string> kApproximate{"approximate"};

Value leaky_relu(const Attributes& attrs, Value x) { return select(x < 0, x * attrs[kNegativeSlope], x); }

Value gelu_ext(const Attributes& attrs, Value x) {
  if (attrs[kApproximate] == "tanh") return gelu(x);
  return x * 0.5 * (1 + unary(Op::kErf, x * (std::numbers::sqrt2 / 2)));
}

Value elu(const Attributes& attrs, Value x) { return select(x > 0, x, attrs[kAlpha] * expm1(x)); }
Value elu_grad(Value dy, Value y) { return select(y < 0, dy * (y + 1), dy); }
Value celu(const Attributes& attrs, Value x) { return select(x > 0, x, attrs[kAlpha] * expm1(x / attrs[kAlpha])); }
Value selu(Value x) { return 1.0507009873554805 * elu({kAlpha(1.6732632423543772)}, x); }
Value mish(Value x) { return x * tanh(softplus(x)); }

constexpr double kFastGeluScale = 1.702;

Value fast_gelu(Value x) { return x * sigmoid(kFastGeluScale * x); }
Value fast_gelu_grad(Value dy, Value x) { return silu_grad(dy, kFastGeluScale * x); }

Value softplus_ext(const Attributes& attrs, Value x) {
  const Value scaled = x * attrs[kBeta];
  return select(scaled > attrs[kThreshold], x, softplus(scaled) / attrs[kBeta]);
}

Value soft_shrink(const Attributes& attrs, Value x) {
  return select(x > attrs[kLambda], x - attrs[kLambda], keep_where(x < -attrs[kLambda], x + attrs[kLambda]));
}

Value shrink_grad(const Attributes& attrs, Value dy, Value x) { return keep_where(!(abs(x) <= attrs[kLambda]), dy); }
Value hard_shrink(const Attributes& attrs, Value x) { return shrink_grad(attrs, x, x); }

/// One slope for all, or one for each channel.
Value slopes_for(Value x, Value weight) {
  return element_count(weight.shape()) == 1 ? reshape(weight, {}) : reshape(weight, channel_shape(x, "NCHW"));
}

Value prelu(Value x, Value weight) { return select(x > 0, x, x * slopes_for(x, weight)); }

Values prelu_grad(Value dy, Value x, Value weight) {
  require_shape(dy, x.shape(), "dy");
  const Value slopes = slopes_for(x, weight);
  return {select(x <= 0, dy * slopes, dy),
          reshape(sum_to_shape(keep_where(x < 0, x * dy), slopes.shape()), weight.shape())};
}

Value dropout_grad(const Attributes& attrs, Value dy, Value mask) {
  return dy * cast(mask, dy.dtype()) * (1 / attrs[kKeepProb]);
}

Ints softmax_axes(const Attributes& attrs, Value x) {
  return attrs[attr::kAxes].empty() ? axis_range(0, x.rank()) : attrs[attr::kAxes];
}

Value softmax(const Attributes& attrs, Value x) { return softmax_parts(x, softmax_axes(attrs, x)).probability; }
Value log_softmax(const Attributes& attrs, Value x) { return softmax_parts(x, softmax_axes(attrs, x)).logarithm; }

Value softmax_backward(const Attributes& attrs, Value dy, Value y) {
  require_shape(dy, y.shape(), "dy");
  return (dy - sum(dy * y, softmax_axes(attrs, y))) * y;
}

Value softmax_grad(const Attributes& attrs, Value y, Value dy) { return softmax_backward(attrs, dy, y); }

Value softmax_grad_ext(const Attributes& attrs, Value dy, Value y, Value scale) {
  return softmax_backward(attrs, dy, y) * scale;
}

Value log_softmax_grad(const Attributes& attrs, Value y, Value dy) {
  require_shape(dy, y.shape(), "dy");
  return dy - exp(y) * sum(dy, softmax_axes(attrs, y));
}

}  // namespace

std::vector<OpDef> activation_ops() {
  const std::vector<AttrDef> axis = {Attr<Ints>{attr::kAxes.name, "dim"}.or_else({-1})};
  return {
      {.name = "GeLU", .aliases = {"Gelu"}, .operands = {"x"}, .formula = formula(gelu), .note = "The tanh form."},
      {.name = "GeluExt", .operands = {"x"}, .attrs = {kApproximate.or_else("none")}, .formula = formula(gelu_ext)},
      {.name = "LeakyReLUExt",
       .operands = {"x"},
       .attrs = {kNegativeSlope.or_else(0.01)},
       .formula = formula(leaky_relu)},
      {.name = "GeLUGrad", .aliases = {"GeluGrad"}, .operands = {"dy", "x", "y"}, .formula = formula(gelu_grad)},
      {.name = "ReLU", .aliases = {"Relu"}, .operands = {"x"}, .formula = formula(relu)},
      {.name = "ReluGrad", .aliases = {"ReLUGrad"}, .operands = {"dy", "x"}, .formula = formula(relu_grad)},
      {.name = "ReLU6", .operands = {"x"}, .formula = formula(relu6)},
      {.name = "ReLU6Grad", .operands = {"dy", "x"}, .formula = formula(relu6_grad)},
      {.name = "HSigmoid", .operands = {"x"}, .formula = formula(hard_sigmoid)},
      {.name = "HSigmoidGrad", .operands = {"dy", "x"}, .formula = formula(hard_sigmoid_grad)},
      {.name = "HSwish", .operands = {"x"}, .formula = formula(hard_swish)},
      {.name = "HSwishGrad", .operands = {"dy", "x"}, .formula = formula(hard_swish_grad)},
      {.name = "SiLU", .operands = {"x"}, .formula = formula(silu)},
      {.name = "SiLUGrad", .operands = {"dy", "x"}, .formula = formula(silu_grad)},
      {.name = "Softplus", .operands = {"x"}, .formula = formula(softplus)},
      {.name = "SoftplusGrad", .operands = {"dy", "x"}, .formula = formula(softplus_grad)},
      {.name = "SigmoidGrad", .operands = {"y", "dy"}, .formula = formula(sigmoid_grad)},
      {.name = "TanhGrad", .operands = {"y", "dy"}, .formula = formula(tanh_grad)},
      {.name = "Softsign", .operands = {"x"}, .formula = formula(softsign)},
      {.name = "DropoutGrad",
       .operands = {"dy", "mask"},
       .attrs = {kKeepProb.required()},
       .formula = formula(dropout_grad)},
      {.name = "Softmax", .operands = {"x"}, .attrs = axis, .formula = formula(softmax)},
      {.name = "SoftmaxBackward", .operands = {"dy", "y"}, .attrs = axis, .formula = formula(softmax_backward)},
      {.name = "SoftmaxGrad", .operands = {"y", "dy"}, .attrs = axis, .formula = formula(softmax_grad)},
      {.name = "SoftmaxGradExt", .operands = {"dy", "y", "scale"}, .attrs = axis, .formula = formula(softmax_grad_ext)},
      {.name = "LogSoftmax", .operands = {"x"}, .attrs = axis, .formula = formula(log_softmax)},
      {.name = "LogSoftmaxGrad", .operands = {"y", "dy"}, .attrs = axis, .formula = formula(log_softmax_grad)},
      {.name = "Elu", .operands = {"x"}, .attrs = {kAlpha.or_else(1)}, .formula = formula(elu)},
      {.name = "EluGrad", .operands = {"dy", "y"}, .formula = formula(elu_grad)},
      {.name = "CeLU", .operands = {"x"}, .attrs = {kAlpha.or_else(1)}, .formula = formula(celu)},
      {.name = "SeLU", .operands = {"x"}, .formula = formula(selu)},
      {.name = "Mish", .operands = {"x"}, .formula = formula(mish)},
      {.name = "FastGeLU", .operands = {"x"}, .formula = formula(fast_gelu)},
      {.name = "FastGeLUGrad", .operands = {"dy", "x"}, .formula = formula(fast_gelu_grad)},
      {.name = "SoftplusExt",
       .operands = {"x"},
       .attrs = {kBeta.or_else(1), kThreshold.or_else(20)},
       .formula = formula(softplus_ext)},
      {.name = "SoftShrink", .operands = {"x"}, .attrs = {kLambda.or_else(0.5)}, .formula = formula(soft_shrink)},
      {.name = "HShrink", .operands = {"x"}, .attrs = {kLambda.or_else(0.5)}, .formula = formula(hard_shrink)},
      {.name = "HShrinkGrad",
       .aliases = {"SoftShrinkGrad"},
       .operands = {"dy", "x"},
       .attrs = {kLambda.or_else(0.5)},
       .formula = formula(shrink_grad)},
      {.name = "PReLU", .operands = {"x", "weight"}, .formula = formula(prelu)},
      {.name = "PReLUGrad", .operands = {"dy", "x", "weight"}, .formula = formula(prelu_grad)},
  };
}

}  // namespace gkfuse
