// Operators as MindSpore's CPU kernels compute them, where that differs from the basic ones at NaN or at zero.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

/// Where the comparison fails, as it does for NaN and for two zeros, the second operand wins.
Value ordered_maximum(Value x, Value y) { return select(x > y, x, y); }
Value ordered_minimum(Value x, Value y) { return select(x < y, x, y); }
Value ordered_clamp(Value x, Value low, Value high) { return ordered_minimum(ordered_maximum(x, low), high); }

/// Skips each NaN, unless it is the first element.
template <Op kReduction>
Value ordered_reduce(const Attributes& attrs, Value x) {
  Builder& builder = x.builder();
  if (!is_float(x.dtype())) return builder.emit(kReduction, {x}, attrs);
  const Value neutral = builder.constant(Tensor(identity_of(combiner_of(kReduction), x.dtype())));
  const Value best = builder.emit(kReduction, {select(unary(Op::kIsNan, x), neutral, x)}, attrs);
  Shape kept = x.shape();
  for (const int64_t axis : reduced_axis_list(attrs, x.rank())) kept[axis] = 1;
  const Value first = reshape(crop(x, Ints(kept.size(), 0), kept), best.shape());
  return select(unary(Op::kIsNan, first), first, best);
}

/// A zero divisor has no sign, and NaN over it counts as negative.
Value guarded_div(Value x, Value y) {
  const Value pole = select(unary(Op::kIsNan, x), x.builder().constant(x.dtype(), -INFINITY), x * INFINITY);
  return select(binary(Op::kEqual, y, 0), pole, x / y);
}

}  // namespace

std::vector<OpDef> mindspore_cpu_ops() {
  std::vector<OpDef> ops = {
      {.name = "OrderedMaximum", .operands = {"x", "y"}, .formula = formula(ordered_maximum)},
      {.name = "OrderedMinimum", .operands = {"x", "y"}, .formula = formula(ordered_minimum)},
      {.name = "OrderedClamp", .operands = {"x", "min", "max"}, .formula = formula(ordered_clamp)},
      {.name = "OrderedReduceMax",
       .operands = {"x"},
       .attrs = reduction_attrs(),
       .formula = formula(ordered_reduce<Op::kReduceMax>)},
      {.name = "OrderedReduceMin",
       .operands = {"x"},
       .attrs = reduction_attrs(),
       .formula = formula(ordered_reduce<Op::kReduceMin>)},
      {.name = "GuardedDiv", .operands = {"x", "y"}, .formula = formula(guarded_div)},
  };
  for (OpDef& op : ops) op.widens = false;  // Each rounds once at the most.
  return ops;
}

}  // namespace gkfuse
