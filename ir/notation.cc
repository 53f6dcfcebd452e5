#include "ir/notation.h"

#include <algorithm>
#include <numeric>

namespace gkfuse {

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().emit(Op::kCast, {x}, {attr::kDstType(dtype)});
}

Value reshape(Value x, const Shape& shape, Layout layout) {
  if (x.type() == TensorType{x.dtype(), shape, layout}) return x;
  return x.builder().emit(Op::kReshape, {x}, {attr::kShape(shape), attr::kLayout(layout)});
}

Value broadcast_to(Value x, const Shape& shape) {
  return x.shape() == shape ? x : x.builder().emit(Op::kBroadcastTo, {x}, {attr::kShape(shape)});
}

Value transpose(Value x, const Ints& perm) {
  return perm == axis_range(0, x.rank()) ? x : x.builder().emit(Op::kTranspose, {x}, {attr::kPerm(perm)});
}

Value crop(Value x, const Ints& begin, const Shape& shape) {
  if (x.shape() == shape && begin == Ints(shape.size(), 0)) return x;
  return subsample(x, begin, Ints(begin.size(), 1), shape);
}

Value pad(Value x, const Ints& head, const Ints& tail, double filler) {
  const Ints none(x.rank(), 0);
  if (head == none && tail == none) return x;
  return x.builder().emit(Op::kPad, {x}, {attr::kHead(head), attr::kTail(tail), attr::kPadValue(filler)});
}

Value pad_to(Value x, const Shape& shape) {
  Ints tail(shape.size());
  std::ranges::transform(shape, x.shape(), tail.begin(),
                         [](const Extent& a, const Extent& b) { return (a - b).value(); });
  return pad(x, Ints(shape.size()), tail);
}

Value concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts[0].builder().emit(Op::kConcat, parts, {attr::kAxis(axis)});
}

Value subsample(Value x, const Ints& begin, const Ints& strides, const Shape& shape) {
  return x.builder().emit(Op::kSlice, {x}, {attr::kBegin(begin), attr::kStrides(strides), attr::kShape(shape)});
}

Value filled(Builder& builder, Scalar scalar, const Shape& shape) {
  return broadcast_to(builder.constant(Tensor(scalar)), shape);
}

Value reduce(Op op, Value x, const Ints& axes) {
  return axes.empty() ? x : x.builder().emit(op, {x}, {attr::kAxes(axes), attr::kKeepDims(true)});
}

Ints axis_range(size_t first, size_t last) {
  Ints axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace gkfuse
