#include "ir/reference/interpreter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/errors.h"
#include "ir/reduction.h"
#include "ir/reference/cholesky.h"
#include "ir/reference/movement.h"
#include "ir/reference/ranges.h"
#include "ir/reference/reductions.h"
#include "ir/reference/scalar_ops.h"
#include "ir/two_passes.h"

namespace gkfuse {
namespace {

using Operands = std::vector<Bounded>;

bool all_exact(const Operands& operands) { return std::ranges::all_of(operands, &Bounded::is_exact); }

/// Applies a function that only moves elements to the values and to their bounds.
template <typename Move>
Bounded move_with_bounds(const Operands& operands, Move move) {
  const auto on = [&](Tensor Bounded::*part) {
    std::vector<Tensor> tensors;
    for (const Bounded& operand : operands) tensors.push_back(operand.*part);
    return move(tensors);
  };
  if (all_exact(operands)) return Bounded::exact(on(&Bounded::value));
  return {on(&Bounded::value), on(&Bounded::low), on(&Bounded::high)};
}

Bounded elementwise(Op op, Operands operands, const TensorType& type) {
  const Ints shape = static_shape(type.shape);
  for (Bounded& x : operands) {
    if (x.value.shape() == shape) continue;
    x = move_with_bounds({x}, [&](const auto& tensors) { return broadcast_tensor(tensors[0], shape); });
  }
  const bool is_exact = all_exact(operands) && !(is_approximate(op) && is_float(type.dtype));
  Bounded result = is_exact ? Bounded::exact(Tensor(type)) : Bounded::zeros(type);
  ScalarOperands values;
  std::array<Range, 3> ranges;
  for (int64_t i = 0; i < result.value.size(); ++i) {
    for (size_t k = 0; k < operands.size(); ++k) values[k] = operands[k].value.at(i);
    const Scalar value = evaluate(op, type.dtype, values);
    if (is_exact) {
      result.value.set(i, value);
      continue;
    }
    for (size_t k = 0; k < operands.size(); ++k) ranges[k] = operands[k].range(i);
    result.set(i, value, result_range(op, type.dtype, std::span(ranges).first(operands.size())));
  }
  return result;
}

Bounded iota(const TensorType& type) {
  Tensor counts(type);
  for (int64_t i = 0; i < counts.size(); ++i) counts.set(i, Scalar::wrap(type.dtype, i));
  return Bounded::exact(counts);
}

void require_in_range(Scalar index, int64_t low, int64_t high) {
  if (index.real() < low || index.real() >= high) throw BadIndex::of(to_string(index), high);
}

Bounded checked_index(const Bounded& indices, const Ints& range) {
  for (int64_t i = 0; i < indices.value.size(); ++i) require_in_range(indices.value.at(i), range[0], range[1]);
  return indices;
}

Bounded last_places(const Bounded& indices, const TensorType& type) {
  const Ints shape = static_shape(type.shape);
  const Ints strides = row_major_strides(shape);
  const Tensor places = broadcast_tensor(Tensor(Scalar::of(type.dtype, -1)), shape);
  Bounded result = Bounded::exact(places);
  for (int64_t row = 0; row < indices.value.shape()[0]; ++row) {
    int64_t named = 0;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const Scalar index = indices.value.at(row * std::ssize(shape) + axis);
      require_in_range(index, 0, shape[axis]);
      named += index.integer() * strides[axis];
    }
    result.value.set(named, Scalar::of(type.dtype, row));
  }
  if (indices.is_exact()) return result;
  result = {places, places.clone(), places.clone()};
  result.forget_bounds();
  return result;
}

Tensor with_rows(const Tensor& target, const Tensor& indices, const Tensor& rows) {
  Tensor result = target.clone();
  const Ints strides = row_major_strides(target.shape());
  const int64_t depth = indices.shape()[1];
  for (int64_t row = 0; row < rows.shape()[0]; ++row) {
    int64_t start = 0;
    for (int64_t axis = 0; axis < depth; ++axis) {
      const Scalar index = indices.at(row * depth + axis);
      require_in_range(index, 0, target.shape()[axis]);
      start += index.integer() * strides[axis];
    }
    const int64_t width = rows.size() / rows.shape()[0];
    for (int64_t i = 0; i < width; ++i) result.set(start + i, rows.at(row * width + i));
  }
  return result;
}

Bounded assign_rows(const Operands& operands) {
  const Bounded& indices = operands[1];
  Bounded result = move_with_bounds({operands[0], operands[2]}, [&](const auto& tensors) {
    return with_rows(tensors[0], indices.value, tensors[1]);
  });
  if (indices.is_exact()) return result;
  result = {result.value, result.value.clone(), result.value.clone()};
  result.forget_bounds();
  return result;
}

Bounded step(const Node& node, const Operands& operands, const TensorType& type) {
  const Op op = *node.op->basic;
  if (is_elementwise(op)) return elementwise(op, operands, type);
  if (is_reduction(op)) return reference_reduction(op, operands[0], node.attrs, type);
  if (is_scan(op)) return reference_scan(op, operands[0], node.attrs);
  if (op == Op::kConstant) return Bounded::exact(node.attrs[attr::kValue]);
  if (op == Op::kIota) return iota(type);
  if (op == Op::kCount) {
    return Bounded::exact(Tensor(Scalar::wrap(type.dtype, element_count(node.attrs[attr::kShape]).value())));
  }
  if (op == Op::kContract) return reference_contraction(operands[0], operands[1], type);
  if (op == Op::kCholesky) return reference_cholesky(operands[0], node.attrs[attr::kInverse]);
  if (op == Op::kCheckedIndex) return checked_index(operands[0], static_shape(node.attrs[attr::kRange]));
  if (op == Op::kLastPlaces) return last_places(operands[0], type);
  if (op == Op::kAssignRows) return assign_rows(operands);
  if (op == Op::kSegmentSum) return reference_segment_sum(operands[0], operands[1], type);
  Bounded result = move_with_bounds(operands, [&](const auto& tensors) { return move_elements(node, tensors, type); });
  if (op == Op::kGather && !operands[1].is_exact()) result.forget_bounds();
  return result;
}

/// At most how many partial sums lie behind one element of a node's result.
int64_t additions_in(const Graph& graph, const Node& node) {
  const bool sums =
      node.is(Op::kReduceSum) || node.is(Op::kCumSum) || node.is(Op::kContract) || node.is(Op::kSegmentSum);
  return sums ? graph.type(node.operands[0]).stored_count().value() : 0;
}

/// Lets a subnormal be zero, and each of `additions` partial sums lose one.
void allow_flushing(Bounded& x, int64_t additions) {
  const DType dtype = x.value.dtype();
  if (!is_float(dtype)) return;
  const Real smallest = float_format(widened(dtype)).smallest_normal();
  bool owns_bounds = false;
  for (int64_t i = 0; i < x.value.size(); ++i) {
    const Range range = x.range(i);
    const Real low = range.low.real() - additions * smallest;
    const Real high = range.high.real() + additions * smallest;
    const bool low_vanishes = low > 0 && low < smallest;
    const bool high_vanishes = high < 0 && high > -smallest;
    if (!low_vanishes && !high_vanishes && (additions == 0 || std::isnan(low))) continue;
    if (!std::exchange(owns_bounds, true)) x = {x.value, x.low.clone(), x.high.clone()};
    x.low.set(i, Scalar::of(dtype, low_vanishes ? 0.0 : low));
    x.high.set(i, Scalar::of(dtype, high_vanishes ? -0.0 : high));
  }
}

}  // namespace

BoundedResults interpret(const Graph& graph, const NamedTensors& inputs, bool may_flush) {
  if (const std::optional<Graph> plain = in_two_passes(graph)) return interpret(*plain, inputs, may_flush);
  const std::vector<Port> ports = graph.results();
  std::vector<size_t> uses_left(graph.value_count());
  for (const Port& port : ports) ++uses_left[port.value];
  for (const Node& node : graph.nodes()) {
    for (const ValueId operand : node.operands) ++uses_left[operand];
  }

  std::vector<Bounded> values(graph.value_count());
  for (const Port& input : graph.inputs()) {
    values[input.value] = Bounded::exact(inputs.at(input.name));
    if (may_flush) allow_flushing(values[input.value], 0);
  }
  for (const Node& node : graph.nodes()) {
    if (!node.op->basic) throw Unsupported("{} is not a basic operator", to_string(node.source));
    Operands operands;
    for (const ValueId operand : node.operands) {
      operands.push_back(values[operand]);
      if (--uses_left[operand] == 0) values[operand] = {};
    }
    Bounded& result = values[node.result()] = step(node, operands, graph.type(node.result()));
    if (may_flush) allow_flushing(result, additions_in(graph, node));
    if (!result.is_exact() && result.low == result.high && result.low == result.value) {
      result = Bounded::exact(result.value);
    }
  }

  BoundedResults results;
  for (const Port& port : ports) results[port.name] = values[port.value];
  return results;
}

}  // namespace gkfuse
