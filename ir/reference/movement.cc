#include "ir/reference/movement.h"

#include <stdexcept>

namespace gkfuse {
namespace {

Tensor transpose(const Tensor& x, const Ints& perm, const Ints& shape) {
  const Ints source = row_major_strides(x.shape());
  Ints strides;
  for (const int64_t axis : perm) strides.push_back(source[normalize_axis(axis, perm.size())]);
  return strided_copy(x, shape, strides);
}

Tensor slice(const Tensor& x, const Attributes& attrs, const Ints& shape) {
  Ints strides = row_major_strides(x.shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset += attrs[attr::kBegin][axis].value() * strides[axis];
    strides[axis] *= attrs[attr::kStrides][axis];
  }
  return strided_copy(x, shape, strides, offset);
}

Tensor pad(const Tensor& x, const Attributes& attrs, const Ints& shape) {
  Tensor result = broadcast_tensor(Tensor(Scalar::of(x.dtype(), attrs[attr::kPadValue])), shape);
  const Ints strides = row_major_strides(shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset += attrs[attr::kHead][axis] * strides[axis];
  strided_write(x, result, strides, offset);
  return result;
}

Tensor concat(std::span<const Tensor> parts, size_t axis, const Ints& shape) {
  Tensor result(parts[0].dtype(), shape);
  const Ints strides = row_major_strides(shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    strided_write(part, result, strides, start * strides[axis]);
    start += part.shape()[axis];
  }
  return result;
}

Tensor window(const Tensor& x, size_t axis, const Attributes& attrs, const Ints& shape) {
  Ints strides = row_major_strides(x.shape());
  strides.push_back(strides[axis] * attrs[attr::kDilation]);
  strides[axis] *= attrs[attr::kStride];
  return strided_copy(x, shape, strides);
}

Tensor gather(const Tensor& x, const Tensor& indices, size_t axis, const Ints& shape) {
  Tensor result(x.dtype(), shape);
  const int64_t choices = x.shape()[axis];
  const int64_t inner = row_major_strides(x.shape())[axis];
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t index = indices.at(i / inner % indices.size()).integer();
    const int64_t outer = i / inner / indices.size();
    if (index >= 0 && index < choices) result.set(i, x.at((outer * choices + index) * inner + i % inner));
  }
  return result;
}

}  // namespace

Tensor broadcast_tensor(const Tensor& x, const Ints& shape) {
  const Ints source = row_major_strides(x.shape());
  Ints strides(shape.size() - source.size(), 0);
  for (size_t axis = 0; axis < source.size(); ++axis) strides.push_back(x.shape()[axis] == 1 ? 0 : source[axis]);
  return strided_copy(x, shape, strides);
}

Tensor move_elements(const Node& node, std::span<const Tensor> operands, const TensorType& result) {
  const Tensor& x = operands[0];
  const Ints shape = static_shape(result.stored_shape());
  const auto axis = [&] { return normalize_axis(node.attrs[attr::kAxis], x.shape().size()); };
  // clang-format off
  switch (*node.op->basic) {
    case Op::kReshape: return x.reshaped(shape);
    case Op::kTranspose: return transpose(x, node.attrs[attr::kPerm], shape);
    case Op::kBroadcastTo: return broadcast_tensor(x, shape);
    case Op::kSlice: return slice(x, node.attrs, shape);
    case Op::kPad: return pad(x, node.attrs, shape);
    case Op::kConcat: return concat(operands, axis(), shape);
    case Op::kWindow: return window(x, axis(), node.attrs, shape);
    case Op::kGather: return gather(x, operands[1], axis(), shape);
    case Op::kAssign: return operands[1];
    default: throw std::logic_error("not an operator that moves elements");
  }
  // clang-format on
}

}  // namespace gkfuse
