// Sorting by counting: an element's rank is the number of those that come before it. Every pair is compared, in vectors
// and without a branch, which beats a merge sort on a short axis and loses on a long one.
#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kIsDescending{"descending"};

/// A NaN is greater than any number.
Value is_below(Value a, Value b) { return is_float(a.dtype()) ? !either(a >= b, unary(Op::kIsNan, a)) : a < b; }

Values sort(const Attributes& attrs, Value x) {
  const auto axis = static_cast<int64_t>(normalize_axis(attrs[attr::kAxis], x.rank()));
  if (element_count(x.shape()) == 0) return {x, filled(x.builder(), Scalar::of(DType::kInt32, 0), x.shape())};
  // The pairs form a square, with the other element along `axis` and the own one along the next.
  const auto along = [&](Value line, int64_t side) {
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis + 1 - side, 1);
    return reshape(broadcast_to(line, x.shape()), shape);
  };
  const auto other = [&](Value line) { return along(line, 0); };
  const auto own = [&](Value line) { return along(line, 1); };
  const auto over_others = [&](Op op, Value pairs) { return reshape(reduce(op, pairs, {axis}), x.shape()); };
  const auto precedes = [&](Value a, Value b) { return attrs[kIsDescending] ? is_below(b, a) : is_below(a, b); };

  const Value places = cast(places_along(x.builder(), x.shape(), axis), DType::kInt32);
  const Value is_before = select(other(places) < own(places), !precedes(own(x), other(x)), precedes(other(x), own(x)));
  const Value ranks = over_others(Op::kReduceSum, cast(is_before, DType::kInt32));
  const Value comes_here = equal(other(ranks), own(places));
  const Value least = x.builder().constant(Tensor(identity_of(Op::kMaximum, x.dtype())));
  return {over_others(Op::kReduceMax, select(comes_here, other(x), least)),
          over_others(Op::kReduceMax, keep_where(comes_here, other(places)))};
}

}  // namespace

std::vector<OpDef> sorting_ops() {
  return {{.name = "Sort",
           .operands = {"x"},
           .attrs = {attr::kAxis.or_else(-1), kIsDescending.or_else(false)},
           .formula = formula(sort),
           .widens = false,
           .note = "The elements, and then their places. It is stable, and a NaN is greatest. Its time grows with the "
                   "square of the axis."}};
}

}  // namespace gkfuse
