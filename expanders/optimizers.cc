#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kUseLocking{"use_locking"};
constexpr Attr<bool> kUseNesterov{"use_nesterov"};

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

Values apply_momentum(const Attributes& attrs, Value var, Value velocity, Value lr, Value grad, Value momentum) {
  const Value faster = velocity * as_scalar(momentum) + grad;
  const Value direction = attrs[kUseNesterov] ? grad + faster * as_scalar(momentum) : faster;
  return {var - direction * as_scalar(lr), faster};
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
       .updates = {{0, 0}, {1, 1}, {2, 2}},
       .formula = formula(adam_weight_decay)},
      {.name = "ApplyMomentum",
       .operands = {"var", "accum", "lr", "grad", "momentum"},
       .attrs = {kUseNesterov.or_else(false)},
       .updates = {{0, 0}, {1, 1}},
       .formula = formula(apply_momentum)},
      {.name = "AssignAdd", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_add)},
      {.name = "AssignSub", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_sub)},
  };
}

}  // namespace gkfuse
