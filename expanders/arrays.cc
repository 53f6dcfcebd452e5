#include <algorithm>
#include <bit>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kSizes{"size"};
constexpr Attr<int64_t> kDepth{"depth"};
constexpr Attr<int64_t> kOutputNum{"output_num", "num_split"};
constexpr Attr<int64_t> kBeginMask{"begin_mask"};
constexpr Attr<int64_t> kEndMask{"end_mask"};
constexpr Attr<int64_t> kEllipsisMask{"ellipsis_mask"};
constexpr Attr<int64_t> kNewAxisMask{"new_axis_mask"};
constexpr Attr<int64_t> kShrinkAxisMask{"shrink_axis_mask"};

Value ones_like(Value x) { return filled(x.builder(), Scalar::of(x.dtype(), 1), x.shape()); }
Value zeros_like(Value x) { return filled(x.builder(), Scalar::of(x.dtype(), 0), x.shape()); }

/// A formula sees only logical tensors; the layout of the node's result does the work.
Value trans_data(Value x) { return x; }

Values inplace_assign(Value /*target*/, Value value, Value result) { return {result, value}; }

Value slice(const Attributes& attrs, Value x) {
  const Ints& begin = attrs[attr::kBegin];
  const Ints& sizes = attrs[kSizes];
  Shape shape = x.shape();
  if (begin.size() != shape.size() || sizes.size() != shape.size()) {
    throw BadInput("expected 'begin' and 'size' to have an entry for each axis of {}", to_string(shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = sizes[axis] == -1 ? shape[axis] - begin[axis] : sizes[axis];
  return crop(x, begin, shape);
}

Value unpad(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const Ints& tail = attrs[attr::kTail];
  if (tail.size() != shape.size())
    throw BadInput("expected 'tail' to have an entry for each axis of {}", to_string(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] - tail[axis];
  return crop(x, Ints(shape.size(), 0), shape);
}

Values split(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  const int64_t count = attrs[kOutputNum];
  const int64_t length = shape[axis].value();
  if (count < 1 || length % count != 0) throw BadInput("cannot split {} into {} equal parts", length, count);
  shape[axis] = length / count;
  Values parts;
  for (Ints begin(shape.size(), 0); std::ssize(parts) < count; begin[axis] += length / count) {
    parts.push_back(crop(x, begin, shape));
  }
  return parts;
}

struct Span {
  int64_t first;
  int64_t count;
};

/// Python's `begin:end:stride`, where an absent bound is the far end.
Span python_slice(int64_t length, std::optional<int64_t> begin, std::optional<int64_t> end, int64_t stride) {
  if (stride == 0) throw BadInput("a stride is 0");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const int64_t highest = length + lowest;
  const auto clamp = [&](int64_t index) { return std::clamp(index < 0 ? index + length : index, lowest, highest); };
  const int64_t first = begin ? clamp(*begin) : stride > 0 ? lowest : highest;
  const int64_t last = end ? clamp(*end) : stride > 0 ? highest : lowest;
  const bool is_empty = stride > 0 ? last <= first : last >= first;
  return {first, is_empty ? 0 : (last - first - (stride > 0 ? 1 : -1)) / stride + 1};
}

Value strided_slice(const Attributes& attrs, Value x) {
  const Ints& begin = attrs[attr::kBegin];
  const Ints& end = attrs[attr::kEnd];
  const Ints& strides = attrs[attr::kStrides];
  if (end.size() != begin.size() || strides.size() != begin.size() || begin.size() >= 64) {
    throw BadInput("expected 'begin', 'end' and 'strides' of one length, below 64");
  }
  Shape taken = x.shape();
  Shape result;
  Ints first(taken.size(), 0);
  Ints steps(taken.size(), 1);
  size_t axis = 0;
  const auto keep_until = [&](ptrdiff_t stop) {
    for (; static_cast<ptrdiff_t>(axis) < stop; ++axis) result.push_back(taken[axis]);
  };
  for (size_t i = 0; i < begin.size(); ++i) {
    const auto has = [&](const Attr<int64_t>& mask) { return (attrs[mask] >> i & 1) != 0; };
    if (has(kEllipsisMask)) {
      const uint64_t entries = (uint64_t{1} << begin.size()) - 1;
      keep_until(std::ssize(taken) - std::popcount((~attrs[kNewAxisMask] & entries) >> (i + 1)));
    } else if (has(kNewAxisMask)) {
      result.emplace_back(1);
    } else if (axis == taken.size()) {
      throw BadInput("there are more indices than axes in {}", to_string(x.shape()));
    } else if (has(kShrinkAxisMask)) {
      first[axis] = begin[i] < 0 ? begin[i] + taken[axis].value() : begin[i];
      taken[axis++] = 1;
    } else {
      const Span span = python_slice(taken[axis].value(), has(kBeginMask) ? std::nullopt : std::optional(begin[i]),
                                     has(kEndMask) ? std::nullopt : std::optional(end[i]), strides[i]);
      first[axis] = span.first;
      steps[axis] = span.count > 1 ? strides[i] : 1;
      result.push_back(taken[axis++] = span.count);
    }
  }
  keep_until(std::ssize(taken));
  return reshape(x.builder().emit(Op::kSlice, {x}, {attr::kBegin(first), attr::kStrides(steps), attr::kShape(taken)}),
                 result);
}

Value one_hot(const Attributes& attrs, Value indices, Value on, Value off) {
  if (!is_integer(indices.dtype())) throw BadInput("expected integer indices, found {}", to_string(indices.type()));
  Shape index_shape = indices.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], index_shape.size() + 1);
  Shape class_shape(index_shape.size() + 1 - axis, 1);
  class_shape[0] = attrs[kDepth];
  index_shape.insert(index_shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  const Value classes = indices.builder().emit(Op::kIota, {}, {attr::kSize(attrs[kDepth])});
  const Value is_hot =
      binary(Op::kEqual, reshape(cast(indices, DType::kInt64), index_shape), reshape(classes, class_shape));
  return select(is_hot, reshape(on, {}), reshape(off, {}));
}

}  // namespace

std::vector<OpDef> array_ops() {
  std::vector<OpDef> ops = {
      {.name = "OnesLike", .operands = {"x"}, .formula = formula(ones_like)},
      {.name = "ZerosLike", .operands = {"x"}, .formula = formula(zeros_like)},
      {.name = "TransData", .operands = {"x"}, .formula = formula(trans_data)},
      {.name = "InplaceAssign",
       .operands = {"target", "value", "result"},
       .updates = {{.result = 1, .operand = 0}},
       .formula = formula(inplace_assign)},
      {.name = "Slice",
       .operands = {"x"},
       .attrs = {attr::kBegin.required(), kSizes.required()},
       .formula = formula(slice)},
      {.name = "UnPadAkg", .operands = {"x"}, .attrs = {attr::kTail.required()}, .formula = formula(unpad)},
      {.name = "Split",
       .operands = {"x"},
       .attrs = {attr::kAxis.or_else(0), kOutputNum.required()},
       .formula = formula(split)},
      {.name = "StridedSlice",
       .operands = {"x"},
       .attrs = {attr::kBegin.required(), attr::kEnd.required(), attr::kStrides.required(), kBeginMask.or_else(0),
                 kEndMask.or_else(0), kEllipsisMask.or_else(0), kNewAxisMask.or_else(0), kShrinkAxisMask.or_else(0)},
       .formula = formula(strided_slice)},
      {.name = "OneHot",
       .operands = {"indices", "on", "off"},
       .attrs = {kDepth.required(), attr::kAxis.or_else(-1)},
       .formula = formula(one_hot)},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
