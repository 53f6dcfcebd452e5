#include "ir/notation.h"

#include <algorithm>
#include <numeric>

#include "ir/reduction.h"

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
  return subsample(x, {begin.begin(), begin.end()}, Ints(begin.size(), 1), shape);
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

Value subsample(Value x, const Shape& begin, const Ints& strides, const Shape& shape) {
  return x.builder().emit(Op::kSlice, {x}, {attr::kBegin(begin), attr::kStrides(strides), attr::kShape(shape)});
}

Value embed(Value whole, Value part, const Shape& begin, const Ints& strides) {
  Builder& builder = whole.builder();
  const Shape outer = whole.shape();
  const Shape inner = part.shape();
  if (element_count(inner) == 0) return whole;
  std::optional<Value> is_covered;
  for (size_t axis = 0; axis < outer.size(); ++axis) {
    const Extent margin = outer[axis] - inner[axis] - begin[axis];
    if (strides[axis] == 1 && begin[axis] == 0 && margin == 0) continue;
    const Value places = places_along(builder, outer, axis);
    const auto number = [&](const Extent& extent) { return number_of(builder, extent, places.dtype()); };
    const Value offset = places - number(begin[axis]);
    const Value index = strides[axis] == 1 ? offset : offset / strides[axis];
    Value inside = binary(Op::kLogicalAnd, index >= 0, index < number(inner[axis]));
    if (strides[axis] != 1) inside = binary(Op::kLogicalAnd, inside, binary(Op::kEqual, index * strides[axis], offset));
    is_covered = is_covered ? binary(Op::kLogicalAnd, *is_covered, inside) : inside;
    if (strides[axis] == 1 && begin[axis].is_static() && margin.is_static()) {
      Ints head(outer.size());
      Ints tail(outer.size());
      head[axis] = begin[axis].value();
      tail[axis] = margin.value();
      part = pad(part, head, tail);
    } else {
      part =
          builder.emit(Op::kGather, {part, reshape(index, {outer[axis]})}, {attr::kAxis(static_cast<int64_t>(axis))});
    }
  }
  return is_covered ? select(*is_covered, part, whole) : part;
}

Value number_of(Builder& builder, const Extent& extent, DType dtype) {
  if (extent.is_static()) return builder.constant(dtype, extent.value());
  return cast(builder.emit(Op::kCount, {}, {attr::kShape({extent})}), dtype);
}

Value places_along(Builder& builder, const Shape& shape, size_t axis) {
  const Extent& size = shape[axis];
  Shape line(shape.size() - axis, 1);
  line[0] = size;
  const Value places = builder.emit(Op::kIota, {}, {attr::kLength({size})});
  return reshape(cast(places, place_type(size)), line);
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
