// The places of the greatest and the least elements. A NaN beats any number, and of two equals the first wins.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/limits.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

constexpr Attr<DType> kOutputType{"output_type", "dst_type"};
constexpr Attr<int64_t> kCount{"k"};
constexpr Attr<bool> kIsSorted{"sorted"};

template <Op kExtreme>
Value place_of(const Attributes& attrs, Value x) {
  const auto axis = static_cast<int64_t>(normalize_axis(attrs[attr::kAxis], x.rank()));
  if (x.shape()[axis] == 0) throw BadInput("axis {} of {} is empty", axis, to_string(x.shape()));
  if (!is_integer(attrs[kOutputType])) throw BadInput("expected 'output_type' to be an integer type");
  const Op op = kExtreme == Op::kReduceMax ? Op::kReduceArgMax : Op::kReduceArgMin;
  const Value place = x.builder().emit(op, {x}, {attr::kAxes({axis}), attr::kDstType(place_type(x.shape()[axis]))});
  return cast(place, attrs[kOutputType]);
}

template <Op kExtreme>
Values place_with_value(const Attributes& attrs, Value x) {
  const Value extreme =
      x.builder().emit(kExtreme, {x}, {attr::kAxes({attrs[attr::kAxis]}), attr::kKeepDims(attrs[attr::kKeepDims])});
  const Value place = place_of<kExtreme>({attr::kAxis(attrs[attr::kAxis]), kOutputType(DType::kInt64)}, x);
  return {reshape(place, extreme.shape()), extreme};
}

/// Each round finds the greatest of those that rank after the last one found.
Values top_k(const Attributes& attrs, Value x) {
  const int64_t count = positive(attrs, kCount);
  if (x.rank() == 0 || x.shape().back().value() < count)
    throw BadInput("{} has no {} greatest", to_string(x.shape()), count);
  limit::kOperators.check(count);
  const Value places = cast(places_along(x.builder(), x.shape(), x.rank() - 1), DType::kInt32);
  const Value lowest = x.builder().constant(x.dtype(), -INFINITY);
  const Value is_nan = unary(Op::kIsNan, x);
  Value is_left = filled(x.builder(), Scalar::of(DType::kBool, 1), x.shape());
  Values values;
  Values indices;
  for (int64_t round = 0; round < count; ++round) {
    const Value best = values.emplace_back(reduce(Op::kReduceMax, select(is_left, x, lowest), {-1}));
    const Value place = indices.emplace_back(first_place(both(is_left, either(equal(x, best), is_nan)), places, {-1}));
    const Value is_later = places > place;
    is_left =
        select(unary(Op::kIsNan, best), either(!is_nan, is_later), either(x < best, both(equal(x, best), is_later)));
  }
  return {concat(values, -1), concat(indices, -1)};
}

}  // namespace

std::vector<OpDef> ranking_ops() {
  const std::vector<AttrDef> place = {attr::kAxis.or_else(-1), kOutputType.or_else(DType::kInt32)};
  const std::vector<AttrDef> with_value = {attr::kAxis.or_else(0), attr::kKeepDims.or_else(false)};
  return {
      {.name = "Argmax",
       .operands = {"x"},
       .attrs = place,
       .formula = formula(place_of<Op::kReduceMax>),
       .widens = false,
       .note = "The first NaN, or else the first maximum."},
      {.name = "Argmin",
       .operands = {"x"},
       .attrs = place,
       .formula = formula(place_of<Op::kReduceMin>),
       .widens = false},
      {.name = "ArgMaxWithValue",
       .operands = {"x"},
       .attrs = with_value,
       .formula = formula(place_with_value<Op::kReduceMax>),
       .widens = false,
       .note = "The place, as int64, and then the maximum."},
      {.name = "ArgMinWithValue",
       .operands = {"x"},
       .attrs = with_value,
       .formula = formula(place_with_value<Op::kReduceMin>),
       .widens = false},
      {.name = "TopK",
       .operands = {"x"},
       .attrs = {kCount.required(), kIsSorted.or_else(true)},
       .formula = formula(top_k),
       .widens = false,
       .note = "The greatest along the last axis, always sorted, and then their places. Its time grows with k."},
  };
}

}  // namespace gkfuse
