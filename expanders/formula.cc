#include "expanders/formula.h"

#include <algorithm>
#include <cmath>

namespace gkfuse {

void require_shape(Value x, const Shape& shape, std::string_view operand) {
  if (x.shape() != shape) {
    throw UnequalShapes(x.shape(), shape, "expected '{}' to have shape {}, found {}", operand, to_string(shape),
                        to_string(x.shape()));
  }
}

void require_rank(Value x, size_t rank, std::string_view operand) {
  if (x.rank() != rank)
    throw BadInput("expected '{}' to have rank {}, found shape {}", operand, rank, to_string(x.shape()));
}

void require_indices(Value x) {
  if (!is_integer(x.dtype())) throw BadInput("expected integer indices, found {}", to_string(x.type()));
}

int64_t positive(const Attributes& attrs, const Attr<int64_t>& key) {
  if (attrs[key] < 1) throw BadInput("expected '{}' to be positive, found {}", key.name, attrs[key]);
  return attrs[key];
}

bool has_channels_last(const Attributes& attrs) { return attrs[kFormat].ends_with("HWC"); }

Shape joined(std::initializer_list<Shape> shapes) {
  Shape whole;
  for (const Shape& shape : shapes) whole.insert(whole.end(), shape.begin(), shape.end());
  return whole;
}

Value checked(const Attributes& attrs, Value indices, const Extent& low, const Extent& high) {
  require_indices(indices);
  if (!attrs[kChecksIndices] || element_count(indices.shape()) == 0) return indices;
  if (high == 0 && low == 0 && element_count(indices.shape()).is_static()) {
    throw BadIndex("no index is in range for an empty axis");
  }
  return indices.builder().emit(Op::kCheckedIndex, {indices}, {attr::kRange({low, high})});
}

Value above_diagonal(Value x) {
  const Value column = places_along(x.builder(), x.shape(), x.rank() - 1);
  const Value row = places_along(x.builder(), x.shape(), x.rank() - 2);
  const DType common = column.dtype() == row.dtype() ? row.dtype() : DType::kInt64;
  return cast(column, common) - cast(row, common);
}

Value diagonal(Value flat, int64_t side) {
  Shape shape = flat.shape();
  shape.back() = side;
  Ints steps(shape.size(), 1);
  steps.back() = side + 1;
  return subsample(flat, Shape(shape.size()), steps, shape);
}

Value is_class(Value indices, size_t axis, const Extent& depth) {
  require_indices(indices);
  Shape shape = indices.shape();
  *shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1) = depth;
  const Value classes = places_along(indices.builder(), shape, axis);
  shape[axis] = 1;
  const DType common = byte_size(indices.dtype()) == 8 ? DType::kInt64 : classes.dtype();
  return equal(reshape(cast(indices, common), shape), cast(classes, common));
}

Value is_greatest(Value x, const Ints& axes) {
  return either(equal(x, reduce(Op::kReduceMax, x, axes)), unary(Op::kIsNan, x));
}

Value first_place(Value condition, Value places, const Ints& axes) {
  return reduce(Op::kReduceMin, select(condition, places, places.builder().constant(places.dtype(), INFINITY)), axes);
}

Value pad_or_crop(Value x, Ints head, Ints tail) {
  Shape kept = x.shape();
  Ints begin(kept.size());
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    begin[axis] = (Extent(std::min<int64_t>(head[axis], 0)) * -1).value();
    kept[axis] = kept[axis] - begin[axis] + std::min<int64_t>(tail[axis], 0);
    head[axis] += begin[axis];
    tail[axis] = std::max<int64_t>(tail[axis], 0);
  }
  return pad(crop(x, begin, kept), head, tail);
}

Value part_along(Value x, size_t axis, const Extent& begin, const Extent& length, int64_t step) {
  Shape begins(x.rank());
  Ints steps(x.rank(), 1);
  Shape shape = x.shape();
  std::tie(begins[axis], steps[axis], shape[axis]) = std::tuple(begin, step, length);
  return subsample(x, begins, steps, shape);
}

Value transposed(Value x) {
  if (x.rank() < 2) throw BadInput("expected a matrix, found shape {}", to_string(x.shape()));
  Ints perm = axis_range(0, x.rank());
  std::swap(perm.end()[-1], perm.end()[-2]);
  return transpose(x, perm);
}

Value contract(Value a, Value b) {
  if (a.dtype() != b.dtype() && widened(a.dtype()) == widened(b.dtype())) {
    return contract(cast(a, DType::kFloat32), cast(b, DType::kFloat32));
  }
  return a.builder().emit(Op::kContract, {a, b});
}

Value unwidened(Value x) {
  const Graph& graph = x.builder().graph();
  const Node* widening = x.dtype() == DType::kFloat32 ? graph.defined_by(x.id(), Op::kCast) : nullptr;
  return widening != nullptr && is_half(graph.type(widening->operands[0]).dtype)
             ? Value(x.builder(), widening->operands[0])
             : x;
}

Value as_vector(Value x) {
  return x.rank() == 4 && x.shape()[1] == element_count(x.shape()) ? reshape(x, {x.shape()[1]}) : x;
}

Shape channel_shape(Value x, std::string_view format) {
  if (x.rank() < 2) throw BadInput("expected a rank of at least 2, found shape {}", to_string(x.shape()));
  if (format.ends_with("HWC")) return {x.shape().back()};
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return shape;
}

Value as_scalar(Value x) { return element_count(x.shape()) == 1 ? reshape(x, {}) : x; }

Shape resized(Value x, size_t axis, const Extent& length) {
  Shape shape = x.shape();
  shape[axis] = length;
  return shape;
}

Value count_like(Value x, const Extent& count) { return number_of(x.builder(), count, x.dtype()); }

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
