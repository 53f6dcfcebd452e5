#include <algorithm>
#include <bit>
#include <numeric>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kSizes{"size"};
constexpr Attr<Ints> kSplitSize{"split_size"};
constexpr Attr<Ints> kMultiples{"multiples", "dims"};
constexpr Attr<int64_t> kDim{"dim"};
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

Values split_into(Value x, size_t axis, const Ints& lengths) {
  Shape shape = x.shape();
  if (std::accumulate(lengths.begin(), lengths.end(), Extent()) != shape[axis]) {
    throw BadInput("the parts do not add up to axis {} of {}", axis, to_string(shape));
  }
  Values parts;
  Ints begin(shape.size(), 0);
  for (const int64_t length : lengths) {
    shape[axis] = length;
    parts.push_back(crop(x, begin, shape));
    begin[axis] += length;
  }
  return parts;
}

Values split(const Attributes& attrs, Value x) {
  const size_t axis = normalize_axis(attrs[attr::kAxis], x.rank());
  const int64_t count = attrs[kOutputNum];
  const int64_t length = x.shape()[axis].value();
  if (count < 1 || length % count != 0) throw BadInput("cannot split {} into {} equal parts", length, count);
  return split_into(x, axis, Ints(count, length / count));
}

Values split_with_size(const Attributes& attrs, Value x) {
  return split_into(x, normalize_axis(attrs[kDim], x.rank()), attrs[kSplitSize]);
}

Values unstack(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  Values parts = split_into(x, axis, Ints(shape[axis].value(), 1));
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  for (Value& part : parts) part = reshape(part, shape);
  return parts;
}

Values stack(Values parts, const Attributes& attrs) {
  const auto axis = static_cast<int64_t>(normalize_axis(attrs[attr::kAxis], parts[0].rank() + 1));
  const Shape each = parts[0].shape();
  Shape layer = each;
  layer.insert(layer.begin() + axis, 1);
  for (Value& part : parts) {
    require_shape(part, each, "each part");
    part = reshape(part, layer);
  }
  return {parts[0].builder().emit(Op::kConcat, parts, {attr::kAxis(axis)})};
}

Value tile(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  Ints copies = attrs[kMultiples];
  shape.insert(shape.begin(), std::max(shape.size(), copies.size()) - shape.size(), 1);
  copies.insert(copies.begin(), shape.size() - copies.size(), 1);
  // Each axis that is repeated and longer than 1 gets an axis for its copies in front.
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (copies[axis] < 0) throw BadInput("'multiples' holds {}", copies[axis]);
    if (copies[axis] != 1 && shape[axis] != 1) {
      once.emplace_back(1);
      repeated.emplace_back(copies[axis]);
    }
    once.push_back(shape[axis]);
    repeated.push_back(shape[axis] == 1 ? copies[axis] : shape[axis]);
    shape[axis] = shape[axis] * copies[axis];
  }
  return reshape(broadcast_to(reshape(x, once), repeated), shape);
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

/// The elements that a strided slice takes from a tensor, and the shape that it gives them.
struct Selection {
  Ints first;
  Ints steps;
  Shape taken;
  Shape result;
};

Selection select_strided(const Attributes& attrs, const Shape& shape) {
  const Ints& begin = attrs[attr::kBegin];
  const Ints& end = attrs[attr::kEnd];
  const Ints& strides = attrs[attr::kStrides];
  if (end.size() != begin.size() || strides.size() != begin.size() || begin.size() >= 64) {
    throw BadInput("expected 'begin', 'end' and 'strides' of one length, below 64");
  }
  Shape taken = shape;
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
      throw BadInput("there are more indices than axes in {}", to_string(shape));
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
  return {first, steps, taken, result};
}

Value strided_slice(const Attributes& attrs, Value x) {
  const auto [first, steps, taken, result] = select_strided(attrs, x.shape());
  return reshape(x.builder().emit(Op::kSlice, {x}, {attr::kBegin(first), attr::kStrides(steps), attr::kShape(taken)}),
                 result);
}

Value strided_slice_grad(const Attributes& attrs, Value dy) {
  const Shape& shape = attrs[attr::kShape];
  const Selection selection = select_strided(attrs, shape);
  require_shape(dy, selection.result, "dy");
  Ints tail;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (selection.steps[axis] != 1) throw Unsupported("its gradient is supported only for strides of 1");
    tail.push_back((shape[axis] - selection.taken[axis] - selection.first[axis]).value());
  }
  return pad(reshape(dy, selection.taken), selection.first, tail);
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
  const std::vector<AttrDef> slicing = {attr::kBegin.required(), attr::kEnd.required(),     attr::kStrides.required(),
                                        kBeginMask.or_else(0),   kEndMask.or_else(0),       kEllipsisMask.or_else(0),
                                        kNewAxisMask.or_else(0), kShrinkAxisMask.or_else(0)};
  std::vector<AttrDef> unslicing = slicing;
  unslicing.insert(unslicing.begin(), attr::kShape.required());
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
      {.name = "SplitWithSize",
       .operands = {"x"},
       .attrs = {kSplitSize.required(), kDim.or_else(0)},
       .formula = formula(split_with_size)},
      {.name = "Stack", .operands = {"parts..."}, .attrs = {attr::kAxis.or_else(0)}, .formula = stack},
      {.name = "Unstack", .operands = {"x"}, .attrs = {attr::kAxis.or_else(0)}, .formula = formula(unstack)},
      {.name = "Tile", .operands = {"x"}, .attrs = {kMultiples.required()}, .formula = formula(tile)},
      {.name = "StridedSlice", .operands = {"x"}, .attrs = slicing, .formula = formula(strided_slice)},
      {.name = "StridedSliceGrad", .operands = {"dy"}, .attrs = unslicing, .formula = formula(strided_slice_grad)},
      {.name = "OneHot",
       .operands = {"indices", "on", "off"},
       .attrs = {kDepth.required(), attr::kAxis.or_else(-1)},
       .formula = formula(one_hot)},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
