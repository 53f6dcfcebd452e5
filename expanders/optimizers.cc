// Optimizers, which update their weights and state in place.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kUseLocking{"use_locking"};
constexpr Attr<bool> kUseNesterov{"use_nesterov"};
constexpr Attr<bool> kNesterov{"nesterov"};
constexpr Attr<double> kDampening{"dampening"};
constexpr Attr<double> kWeightDecay{"weight_decay"};
constexpr Attr<double> kRate{"lr"};
constexpr Attr<double> kL1{"l1"};
constexpr Attr<double> kL2{"l2"};
constexpr Attr<double> kRatePower{"lr_power"};

Values adam(const Attributes& attrs, Value var, Value m, Value v, Value beta1_power, Value beta2_power, Value lr,
            Value beta1, Value beta2, Value epsilon, Value grad) {
  for (Value* x : {&beta1_power, &beta2_power, &lr, &beta1, &beta2, &epsilon}) *x = as_scalar(*x);
  const Value first = beta1 * m + (1 - beta1) * grad;
  const Value second = beta2 * v + (1 - beta2) * (grad * grad);
  const Value direction = attrs[kUseNesterov] ? beta1 * first + (1 - beta1) * grad : first;
  const Value rate = lr * sqrt(1 - beta2_power) / (1 - beta1_power);
  return {var - rate * direction / (sqrt(second) + epsilon), first, second};
}

Values adam_weight_decay(Value var, Value m, Value v, Value lr, Value beta1, Value beta2, Value epsilon, Value decay,
                         Value grad) {
  for (Value* x : {&lr, &beta1, &beta2, &epsilon, &decay}) *x = as_scalar(*x);
  const Value first = m + (grad - m) * (1 - beta1);
  const Value second = v + (grad * grad - v) * (1 - beta2);
  return {var - lr * (first / (sqrt(second) + epsilon) + decay * var), first, second};
}

Values ada_max(Value var, Value m, Value v, Value beta1_power, Value lr, Value beta1, Value beta2, Value epsilon,
               Value grad) {
  for (Value* x : {&beta1_power, &lr, &beta1, &beta2, &epsilon}) *x = as_scalar(*x);
  const Value first = beta1 * m + (1 - beta1) * grad;
  const Value norm = select(beta2 * v < abs(grad), abs(grad), beta2 * v);
  return {var - lr / (1 - beta1_power) * (first / (norm + epsilon)), first, norm};
}

Values apply_momentum(const Attributes& attrs, Value var, Value velocity, Value lr, Value grad, Value momentum) {
  const Value faster = velocity * as_scalar(momentum) + grad;
  const Value direction = attrs[kUseNesterov] ? grad + faster * as_scalar(momentum) : faster;
  return {var - direction * as_scalar(lr), faster};
}

/// `is_first` is positive until the first step has filled the velocity.
Values sgd(const Attributes& attrs, Value var, Value grad, Value lr, Value velocity, Value momentum, Value is_first) {
  momentum = as_scalar(momentum);
  if (attrs[kWeightDecay] != 0) grad = grad + var * attrs[kWeightDecay];
  const Value faster = select(is_first > 0, grad, velocity * momentum + (1 - attrs[kDampening]) * grad);
  const Value direction = attrs[kNesterov] ? grad + faster * momentum : faster;
  const Value moves = momentum > 0;
  return {var - select(moves, direction, grad) * as_scalar(lr), select(moves, faster, velocity),
          keep_where(!both(moves, is_first > 0), is_first)};
}

Values sparse_ftrl(const Attributes& attrs, Value var, Value accum, Value linear, Value grad, Value indices) {
  const bool is_valid = attrs[kRate] > 0 && attrs[kL1] >= 0 && attrs[kL2] >= 0 && attrs[kRatePower] <= 0;
  if (!is_valid) throw BadInput("expected lr > 0, l1 >= 0, l2 >= 0 and lr_power <= 0");
  require_rank(indices, 1, "indices");
  if (var.rank() == 0) throw BadInput("expected 'var' to have rows");
  indices = checked(attrs, indices, 0, var.shape()[0]);
  Shape rows = var.shape();
  const Attributes segments = {attr::kNumSegments(std::exchange(rows[0], indices.shape()[0]).value())};
  require_shape(grad, rows, "grad");
  Builder& builder = var.builder();
  const Value ones = filled(builder, Scalar::of(DType::kInt64, 1), joined({indices.shape(), Shape(var.rank() - 1, 1)}));
  const Value is_named = builder.emit(Op::kSegmentSum, {ones, indices}, segments) > 0;
  const Value g = builder.emit(Op::kSegmentSum, {grad, indices}, segments);

  const auto power = [&](Value x) {
    return attrs[kRatePower] == -0.5 ? sqrt(x) : binary(Op::kPow, x, -attrs[kRatePower]);
  };
  const Value more = accum + g * g;
  const Value pull = linear + g - (power(more) - power(accum)) / attrs[kRate] * var;
  const Value shrunk = minimum(maximum(pull, -attrs[kL1]), attrs[kL1]) - pull;
  const Value weight = keep_where(abs(pull) > attrs[kL1], shrunk / (power(more) / attrs[kRate] + 2 * attrs[kL2]));
  return {select(is_named, weight, var), select(is_named, more, accum), select(is_named, pull, linear)};
}

Value assign_add(Value target, Value x) { return target + x; }
Value assign_sub(Value target, Value x) { return target - x; }

}  // namespace

std::vector<OpDef> optimizer_ops() {
  return {
      {.name = "Adam",
       .aliases = {"ApplyAdam"},
       .operands = {"var", "m", "v", "beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"},
       .attrs = {kUseLocking.or_else(false), kUseNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adam)},
      {.name = "AdamWeightDecay",
       .operands = {"var", "m", "v", "lr", "beta1", "beta2", "epsilon", "decay", "grad"},
       .attrs = {kUseLocking.or_else(false)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adam_weight_decay)},
      {.name = "ApplyAdaMax",
       .operands = {"var", "m", "v", "beta1_power", "lr", "beta1", "beta2", "epsilon", "grad"},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(ada_max)},
      {.name = "ApplyMomentum",
       .operands = {"var", "accum", "lr", "grad", "momentum"},
       .attrs = {kUseNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(apply_momentum)},
      {.name = "SGD",
       .operands = {"var", "grad", "lr", "accum", "momentum", "stat"},
       .attrs = {kDampening.or_else(0), kWeightDecay.or_else(0), kNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 3}, {2, 5}},
       .formula = formula(sgd)},
      {.name = "SparseApplyFtrl",
       .operands = {"var", "accum", "linear", "grad", "indices"},
       .attrs = {kRate.required(), kL1.required(), kL2.required(), kRatePower.required(), kUseLocking.or_else(false),
                 kChecksIndices.or_else(true)},
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(sparse_ftrl),
       .note = "Rows with one index are summed first, and an index out of range is an error. Its time grows with the "
               "whole table."},
      {.name = "AssignAdd", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_add)},
      {.name = "AssignSub", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_sub)},
  };
}

}  // namespace gkfuse
