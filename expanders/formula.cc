#include "expanders/formula.h"

namespace gkfuse {

void require_shape(Value x, const Shape& shape, std::string_view operand) {
  if (x.shape() != shape) {
    throw BadInput("expected '{}' to have shape {}, found {}", operand, to_string(shape), to_string(x.shape()));
  }
}

Shape channel_shape(Value x, std::string_view format) {
  if (x.rank() < 2) throw BadInput("expected a rank of at least 2, found shape {}", to_string(x.shape()));
  if (format.ends_with('C')) return {x.shape().back()};
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return shape;
}

Value as_scalar(Value x) { return element_count(x.shape()) == 1 ? reshape(x, {}) : x; }

Value count_like(Value x, const Extent& count) {
  if (count.is_static()) return x.builder().constant(x.dtype(), count.value());
  return cast(x.builder().emit(Op::kCount, {}, {attr::kShape({count})}), x.dtype());
}

Value mean(Value x, const Ints& axes) {
  if (is_integer(x.dtype()) && byte_size(x.dtype()) < 8) return cast(mean(cast(x, DType::kInt64), axes), x.dtype());
  const Value total = sum(x, axes);
  const Shape before = x.shape();
  const Shape after = total.shape();
  Extent count = 1;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] != after[axis]) count = count * before[axis];
  }
  return total / count_like(total, count);
}

Value sum_to_shape(Value x, const Shape& shape) {
  const Shape full = x.shape();
  if (broadcast(full, shape) != full) throw BadInput("{} does not broadcast to {}", to_string(shape), to_string(full));
  const size_t added = full.size() - shape.size();
  Ints axes;
  for (size_t axis = 0; axis < full.size(); ++axis) {
    if (full[axis] != (axis < added ? 1 : shape[axis - added])) axes.push_back(static_cast<int64_t>(axis));
  }
  return reshape(sum(x, axes), shape);
}

SoftmaxParts softmax_parts(Value x, const Ints& axes) {
  const Value shifted = x - reduce(Op::kReduceMax, x, axes);
  const Value weight = exp(shifted);
  const Value total = sum(weight, axes);
  return {shifted - log(total), weight / total};
}

}  // namespace gkfuse
