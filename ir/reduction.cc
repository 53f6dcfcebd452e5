#include "ir/reduction.h"

#include <array>
#include <cmath>

namespace gkfuse {

std::vector<AttrDef> reduction_attrs() {
  return {attr::kAxes.or_else({}), attr::kKeepDims.or_else(false), attr::kSkipMode.or_else(false)};
}

std::vector<bool> reduced_axes(const Attributes& attrs, size_t rank) {
  const Ints& axes = attrs[attr::kAxes];
  std::vector<bool> reduced(rank, axes.empty() && !attrs[attr::kSkipMode]);
  for (const int64_t axis : axes) reduced[normalize_axis(axis, rank)] = true;
  return reduced;
}

Ints reduced_axis_list(const Attributes& attrs, size_t rank) {
  const std::vector<bool> reduced = reduced_axes(attrs, rank);
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(reduced); ++axis) {
    if (reduced[axis]) axes.push_back(axis);
  }
  return axes;
}

Op combiner_of(Op reduction) {
  constexpr std::array kCombiners = {Op::kAdd,        Op::kMul,       Op::kMaximum, Op::kMinimum,
                                     Op::kLogicalAnd, Op::kLogicalOr, Op::kAdd,     Op::kMul};
  return kCombiners.at(static_cast<size_t>(reduction) - static_cast<size_t>(Op::kReduceSum));
}

Scalar identity_of(Op combiner, DType dtype) {
  if (combiner == Op::kMaximum) return Scalar::of(dtype, dtype == DType::kBool ? 0 : -INFINITY);
  if (combiner == Op::kMinimum) return Scalar::of(dtype, INFINITY);
  return Scalar::of(dtype, combiner == Op::kMul || combiner == Op::kLogicalAnd ? 1 : 0);
}

}  // namespace gkfuse
