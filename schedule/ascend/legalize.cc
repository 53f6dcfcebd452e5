#include "schedule/ascend/legalize.h"

#include <algorithm>

#include "ir/notation.h"
#include "ir/reduction.h"
#include "ir/two_passes.h"
#include "schedule/ascend/scalar_terms.h"

namespace gkfuse::ascend {
namespace {

/// The cube unit adds along the whole depth, so a deeper product is cut into parts of about kDepthOfPart.
constexpr int64_t kMostDepth = 16384;
constexpr int64_t kDepthOfPart = 4096;

Tensor counting(const TensorType& type) {
  Tensor table(type);
  for (int64_t i = 0; i < table.size(); ++i) {
    table.set(i, is_integer(type.dtype) ? Scalar::wrap(type.dtype, i) : Scalar::of(type.dtype, i));
  }
  return table;
}

Value product_along(Value x, size_t axis) {
  Shape shape = x.shape();
  Ints begin(shape.size());
  for (int64_t length = shape[axis].value(); length != 1; length = begin[axis]) {
    shape[axis] = begin[axis] = std::max<int64_t>(ceil_div(length, 2), 1);
    Ints tail(shape.size());
    tail[axis] = 2 * begin[axis] - length;
    const Value even = pad(x, Ints(shape.size()), tail, 1);
    x = crop(even, Ints(shape.size()), shape) * crop(even, begin, shape);
  }
  return x;
}

/// Each round doubles how far back each element has looked.
Value scan_by_doubling(Op combiner, Value x, const Attributes& attrs) {
  const Shape shape = x.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  const int64_t length = shape[axis].value();
  const auto shifted = [&](Value y, int64_t distance) {
    Ints margin(shape.size());
    margin[axis] = distance;
    const Ints none(shape.size());
    const double identity = combiner == Op::kAdd ? 0 : 1;
    return attrs[attr::kReverse] ? crop(pad(y, none, margin, identity), margin, shape)
                                 : crop(pad(y, margin, none, identity), none, shape);
  };
  x = binary(combiner, attrs[attr::kExclusive] ? shifted(x, 1) : x, combiner == Op::kAdd ? 0 : 1);
  for (int64_t distance = 1; distance < length; distance *= 2) x = binary(combiner, x, shifted(x, distance));
  return x;
}

/// Without a known length there is no number of rounds, so each element combines all those before it.
Value scan_by_pairs(Op scan, Value x, const Attributes& attrs) {
  const auto axis = static_cast<int64_t>(normalize_axis(attrs[attr::kAxis], x.rank()));
  Shape pairs = x.shape();
  pairs.insert(pairs.begin() + axis, x.shape()[axis]);
  const auto places = [&](int64_t along) { return cast(places_along(x.builder(), pairs, along), DType::kInt32); };
  const Value ahead = (places(axis) - places(axis + 1)) * (attrs[attr::kReverse] ? -1 : 1);
  pairs[axis] = 1;
  const Value identity = x.builder().constant(x.dtype(), scan == Op::kCumSum ? 0 : 1);
  const Value taken = select(ahead >= (attrs[attr::kExclusive] ? 1 : 0), reshape(x, pairs), identity);
  return reduce(scan == Op::kCumSum ? Op::kReduceSum : Op::kReduceProd, taken, {axis + 1});
}

Value product_in_parts(Value a, Value b) {
  const int64_t depth = a.shape().back().value();
  int64_t parts = ceil_div(depth, kDepthOfPart);
  while (depth % parts != 0 && parts < 4 * ceil_div(depth, kDepthOfPart)) ++parts;
  const int64_t each = ceil_div(depth, parts);
  const auto cut = [&](Value x, int from_end) {
    Shape shape = x.shape();
    shape.end()[-from_end] = parts * each;
    const Value padded = pad_to(x, shape);
    shape.insert(shape.end() - from_end + 1, each);
    shape.end()[-from_end - 1] = parts;
    return reshape(padded, shape);
  };
  const Value left = cut(a, 1);
  Ints order = axis_range(0, left.rank());
  std::swap(order.end()[-3], order.end()[-2]);
  return sum(a.builder().emit(Op::kContract, {transpose(left, order), cut(b, 2)}), {-3});
}

/// Holds each row of indices against each place.
Value last_places(Value indices, const Shape& shape) {
  Builder& builder = indices.builder();
  const Extent rows = indices.shape()[0];
  Value flat = builder.constant(DType::kInt32, 0);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const Value column =
        builder.emit(Op::kCheckedIndex, {crop(indices, {0, axis}, {rows, 1})}, {attr::kRange({0, shape[axis]})});
    flat = flat * number_of(builder, shape[axis], DType::kInt32) + cast(column, DType::kInt32);
  }
  const Shape table = {rows, element_count(shape)};
  const auto places = [&](size_t axis) { return cast(places_along(builder, table, axis), DType::kInt32); };
  const Value named = select(binary(Op::kEqual, flat, places(1)), places(0), builder.constant(DType::kInt32, -1));
  return reshape(maximum(reduce(Op::kReduceMax, named, {0}), -1), shape);
}

Value assign_rows(Value target, Value indices, Value rows) {
  Shape shape = target.shape();
  const auto depth = static_cast<ptrdiff_t>(indices.shape()[1].value());
  const Value last = last_places(indices, {shape.begin(), shape.begin() + depth});
  std::fill(shape.begin() + depth, shape.end(), 1);
  const Value given = target.builder().emit(Op::kGather, {rows, last});
  return target.builder().emit(Op::kAssign, {target, select(reshape(last >= 0, shape), given, target)});
}

/// Empty if the NPU takes the node as it is.
std::optional<Value> replacement(const Node& node, const Values& operands, const TensorType& type) {
  if (operands.empty() || !node.op->basic) return std::nullopt;
  const Op op = *node.op->basic;
  const Value x = operands[0];
  const auto wide = [&] { return cast(x, widened(x.dtype())); };
  if (op == Op::kLastPlaces) return last_places(x, type.shape);
  if (op == Op::kAssignRows) return assign_rows(x, operands[1], operands[2]);
  if (op == Op::kSegmentSum && is_half(x.dtype())) return x.builder().emit(op, {wide(), operands[1]}, node.attrs);
  if (is_scan(op)) {
    const bool is_static = x.shape()[normalize_axis(node.attrs[attr::kAxis], x.rank())].is_static();
    return is_static ? scan_by_doubling(combiner_of(op), wide(), node.attrs) : scan_by_pairs(op, wide(), node.attrs);
  }
  if (op == Op::kContract && is_float(x.dtype()) && (kMostDepth - x.shape().back()).is_negative_number())
    return product_in_parts(x, operands[1]);
  if (op == Op::kReduceProd && !is_only_scalar(x.dtype())) {
    Value product = wide();
    for (const int64_t axis : reduced_axis_list(node.attrs, product.rank()))
      product = x.shape()[axis].is_static() ? product_along(product, axis) : reduce(op, product, {axis});
    return product;
  }
  return std::nullopt;
}

Graph with_replacements(const Graph& graph) {
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) -> Values {
    const TensorType& type = graph.type(node.result());
    const std::optional<Value> other = replacement(node, operands, type);
    if (!other) return builder.copy(graph, node, operands);
    return {other->type() == type ? *other : reshape(cast(*other, type.dtype), type.shape)};
  });
}

/// A table is read by the vector unit, where the scalar unit would count.
Graph with_tables(const Graph& graph) {
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) -> Values {
    const TensorType& type = graph.type(node.result());
    const bool counts = node.is(Op::kCast) && graph.defined_by(node.operands[0], Op::kIota) != nullptr;
    if (counts && type.stored_count().is_static()) return {builder.constant(counting(type))};
    return builder.copy(graph, node, operands);
  });
}

}  // namespace

Graph legalize(const Graph& basic) { return with_tables(with_replacements(in_two_passes(basic).value_or(basic))); }

}  // namespace gkfuse::ascend
