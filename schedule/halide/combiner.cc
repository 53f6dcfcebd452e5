#include "schedule/halide/combiner.h"

#include <bit>

#include "ir/reduction.h"
#include "schedule/halide/arithmetic.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

/// One operator on bound operands, of which the last has `dtype`.
Expr step(Scope& scope, Op op, DType dtype, const std::vector<Expr>& operands, std::optional<DType> result = {}) {
  return scope.bind(apply(scope.machine(), op, operands, dtype, result.value_or(dtype)));
}

Expr but_not(Scope& scope, const Expr& a, const Expr& b) {
  return step(scope, Op::kLogicalAnd, DType::kBool, {a, step(scope, Op::kLogicalNot, DType::kBool, {b})});
}

Expr fold_lanes(Scope& scope, Op op, DType dtype, const Expr& value, const Lanes& lanes, AxisSet axes) {
  return scope.bind(fold(value, lanes, axes, [&](const Expr& a, const Expr& b) {
    return step(scope, op, dtype, {scope.bind(a), scope.bind(b)});
  }));
}

/// A NaN beats any number, and ties with another NaN.
Expr beats(Scope& scope, const Combiner& combiner, const Expr& key, const Expr& other) {
  const DType dtype = combiner.dtypes[0];
  const Op beyond = combiner.op == Op::kMaximum ? Op::kGreater : Op::kLess;
  Expr is_beyond = step(scope, beyond, dtype, {key, other}, DType::kBool);
  if (!is_float(dtype)) return is_beyond;
  const auto is_nan = [&](const Expr& x) { return step(scope, Op::kIsNan, dtype, {x}, DType::kBool); };
  const Expr is_first_nan = but_not(scope, is_nan(key), is_nan(other));
  return step(scope, Op::kLogicalOr, DType::kBool, {is_beyond, is_first_nan});
}

}  // namespace

Combiner Combiner::of(const LoopSpace& space, const Term& reduction) {
  Combiner combiner{reduction.op, {}};
  for (const TermId operand : reduction.operands) combiner.dtypes.push_back(space.terms[operand].dtype);
  return combiner;
}

/// If the extreme is the identity then so are all the keys, and the first place wins.
Scalar Combiner::identity(size_t which) const {
  return which == 0 ? identity_of(op, dtypes[0]) : Scalar::of(dtypes[1], 0);
}

Carried Combiner::masked(Scope& scope, Carried values, const Lanes& lanes) const {
  const int count = lane_count(lanes);
  const Expr mask = scope.mask(lanes, 0, count);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = scope.bind(mask.defined() ? Halide::select(mask, values[i], literal(identity(i), count)) : values[i]);
  return values;
}

Carried Combiner::combined(Scope& scope, const Carried& a, const Carried& b, bool b_is_later) const {
  if (dtypes.size() == 1) return {step(scope, op, dtypes[0], {a[0], b[0]})};
  Expr takes_b = beats(scope, *this, b[0], a[0]);
  if (!b_is_later) {
    const Expr is_earlier = step(scope, Op::kLess, dtypes[1], {b[1], a[1]}, DType::kBool);
    const Expr wins_a_tie = but_not(scope, is_earlier, beats(scope, *this, a[0], b[0]));
    takes_b = step(scope, Op::kLogicalOr, DType::kBool, {takes_b, wins_a_tie});
  }
  return {step(scope, Op::kSelect, dtypes[0], {takes_b, b[0], a[0]}),
          step(scope, Op::kSelect, dtypes[1], {takes_b, b[1], a[1]})};
}

Carried Combiner::folded(Scope& scope, const Carried& values, const Lanes& lanes, AxisSet axes) const {
  const Expr first = fold_lanes(scope, op, dtypes[0], values[0], lanes, axes);
  if (dtypes.size() == 1) return {first};
  Lanes kept = lanes;
  std::erase_if(kept, [&](const LaneAxis& entry) { return has_axis(axes, entry.axis); });
  const Expr loses = beats(scope, *this, scope.bind(rearrange(first, kept, lanes)), values[0]);
  const Expr never = literal(identity_of(Op::kMinimum, dtypes[1]), lane_count(lanes));
  const Expr places = step(scope, Op::kSelect, dtypes[1], {loses, never, values[1]});
  return {first, fold_lanes(scope, Op::kMinimum, dtypes[1], places, lanes, axes)};
}

bool goes_in_order(const LoopSpace& space, const Term& reduction) {
  // Places that are loaded are those of partial results, which may come in any order.
  const bool merges_parts = space.terms[reduction.operands.back()].kind == Term::Kind::kLoad;
  return std::has_single_bit(reduction.reduced) && !merges_parts;
}

Carried carried_by(Scope& scope, const Term& reduction, AxisSet axes) {
  Carried values;
  for (const TermId operand : reduction.operands) values.push_back(value_of(scope, operand, axes));
  return values;
}

}  // namespace gkfuse
