#include "ir/reduction.h"

#include <cmath>
#include <map>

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

Shape reduced_shape(const Attributes& attrs, Shape shape) {
  const std::vector<bool> reduced = reduced_axes(attrs, shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!reduced[axis]) shape[axis] = 1;
  }
  return shape;
}

DType place_type(const Extent& count) {
  return count.is_static() && count.value() < INT32_MAX ? DType::kInt32 : DType::kInt64;
}

Op combiner_of(Op reduction) {
  using enum Op;
  static const std::map<Op, Op> combiners = {
      {kReduceSum, kAdd},        {kReduceProd, kMul},      {kReduceMax, kMaximum},  {kReduceMin, kMinimum},
      {kReduceAll, kLogicalAnd}, {kReduceAny, kLogicalOr}, {kReduceVariance, kAdd}, {kReduceArgMax, kMaximum},
      {kReduceArgMin, kMinimum}, {kCumSum, kAdd},          {kCumProd, kMul}};
  return combiners.at(reduction);
}

Scalar identity_of(Op combiner, DType dtype) {
  if (combiner == Op::kMaximum) return Scalar::of(dtype, dtype == DType::kBool ? 0 : -INFINITY);
  if (combiner == Op::kMinimum) return Scalar::of(dtype, INFINITY);
  return Scalar::of(dtype, combiner == Op::kMul || combiner == Op::kLogicalAnd ? 1 : 0);
}

Scalar empty_result(Op reduction, DType dtype) {
  if (reduction == Op::kReduceVariance) return Scalar::of(dtype, NAN);
  return identity_of(carries_several_values(reduction) ? Op::kMinimum : combiner_of(reduction), dtype);
}

}  // namespace gkfuse
