#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kUseLocking{"use_locking"};
constexpr Attr<bool> kUseNesterov{"use_nesterov"};

Values adam(const Attributes& attrs, Value var, Value m, Value v, Value beta1_power, Value beta2_power, Value lr,
            Value beta1, Value beta2, Value epsilon, Value grad) {
  // Kernel JSON gives a scalar the shape [1], which must not raise the rank of a scalar weight.
  for (Value* x : {&beta1_power, &beta2_power, &lr, &beta1, &beta2, &epsilon}) {
    if (element_count(x->shape()) == 1) *x = reshape(*x, {});
  }
  const Value first = beta1 * m + (1 - beta1) * grad;
  const Value second = beta2 * v + (1 - beta2) * (grad * grad);
  const Value direction = attrs[kUseNesterov] ? beta1 * first + (1 - beta1) * grad : first;
  const Value rate = lr * sqrt(1 - beta2_power) / (1 - beta1_power);
  return {var - rate * direction / (sqrt(second) + epsilon), first, second};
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
      {.name = "AssignAdd", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_add)},
      {.name = "AssignSub", .operands = {"target", "x"}, .updates = {{0, 0}}, .formula = formula(assign_sub)},
  };
}

}  // namespace gkfuse
