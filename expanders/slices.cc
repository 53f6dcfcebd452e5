// Operators that take parts of a tensor, or put one among zeros.
#include <algorithm>
#include <bit>
#include <numeric>

#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kSizes{"size"};
constexpr Attr<Ints> kSplitSize{"split_size"};
constexpr Attr<Ints> kPaddings{"paddings"};
constexpr Attr<std::string> kMode{"mode"};
constexpr Attr<bool> kPaddingsContiguous{"paddings_contiguous"};
constexpr Attr<int64_t> kDim{"dim"};
constexpr Attr<int64_t> kOutputNum{"output_num", "num_split"};
constexpr Attr<int64_t> kBeginMask{"begin_mask"};
constexpr Attr<int64_t> kEndMask{"end_mask"};
constexpr Attr<int64_t> kEllipsisMask{"ellipsis_mask"};
constexpr Attr<int64_t> kNewAxisMask{"new_axis_mask"};
constexpr Attr<int64_t> kShrinkAxisMask{"shrink_axis_mask"};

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
  limit::kOperators.check(count);
  return split_into(x, axis, Ints(count, length / count));
}

Values split_with_size(const Attributes& attrs, Value x) {
  return split_into(x, normalize_axis(attrs[kDim], x.rank()), attrs[kSplitSize]);
}

Values unstack(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  limit::kOperators.check(shape[axis].value());
  Values parts = split_into(x, axis, Ints(shape[axis].value(), 1));
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  for (Value& part : parts) part = reshape(part, shape);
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
    } else if ((has(kBeginMask) || begin[i] == 0) && has(kEndMask) && !has(kShrinkAxisMask) && strides[i] == 1) {
      result.push_back(taken[axis++]);  // It may be dynamic.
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
  return reshape(subsample(x, first, steps, taken), result);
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

Value pad_with_zeros(const Attributes& attrs, Value x) {
  const Ints& pairs = attrs[kPaddings];
  if (pairs.size() != 2 * x.rank()) throw BadInput("expected 'paddings' to hold {} pairs", x.rank());
  Ints head(x.rank());
  Ints tail(x.rank());
  for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? head : tail)[i / 2] = pairs[i];
  return pad(x, head, tail);
}

/// The paddings come in pairs, from the last axis back.
Values pad_v3(const Values& operands, const Attributes& attrs) {
  if (attrs[kMode] != "constant" || !attrs[kPaddingsContiguous])
    throw Unsupported("only constant padding in pairs is supported");
  const Value x = operands[0];
  const Ints& pairs = attrs[kPaddings];
  if (pairs.size() % 2 != 0 || pairs.size() > 2 * x.rank()) {
    throw BadInput("expected 'paddings' to hold at most {} pairs", x.rank());
  }
  Ints head(x.rank());
  Ints tail(x.rank());
  for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? head : tail)[x.rank() - 1 - i / 2] = pairs[i];
  const Value padded = pad_or_crop(x, head, tail);
  if (operands.size() == 1 || x.builder().graph().scalar(operands[1].id()) == Scalar::of(x.dtype(), 0)) return {padded};
  const Value inside = pad_or_crop(filled(x.builder(), Scalar::of(DType::kBool, 1), x.shape()), head, tail);
  return {select(inside, padded, reshape(operands[1], {}))};
}

}  // namespace

std::vector<OpDef> slice_ops() {
  const std::vector<AttrDef> slicing = {attr::kBegin.required(), attr::kEnd.required(),     attr::kStrides.required(),
                                        kBeginMask.or_else(0),   kEndMask.or_else(0),       kEllipsisMask.or_else(0),
                                        kNewAxisMask.or_else(0), kShrinkAxisMask.or_else(0)};
  std::vector<AttrDef> unslicing = slicing;
  unslicing.insert(unslicing.begin(), attr::kShape.required());
  std::vector<OpDef> ops = {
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
      {.name = "Unstack", .operands = {"x"}, .attrs = {attr::kAxis.or_else(0)}, .formula = formula(unstack)},
      {.name = "StridedSlice", .operands = {"x"}, .attrs = slicing, .formula = formula(strided_slice)},
      {.name = "StridedSliceGrad", .operands = {"dy"}, .attrs = unslicing, .formula = formula(strided_slice_grad)},
      {.name = "Pad",
       .operands = {"x"},
       .attrs = {kPaddings.required()},
       .formula = formula(pad_with_zeros),
       .note = "The two ends of each axis in turn."},
      {.name = "PadV3",
       .operands = {"x", "constant_value?"},
       .attrs = {kPaddings.required(), kMode.or_else("constant"), kPaddingsContiguous.or_else(true)},
       .formula = pad_v3,
       .note = "Only the constant mode."},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
