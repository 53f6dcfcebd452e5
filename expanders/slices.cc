// Operators that take parts of a tensor, or put one among zeros.
#include <algorithm>
#include <bit>
#include <numeric>

#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr Attr<Shape> kSizes{"size"};
constexpr Attr<Shape> kSplitSize{"split_size"};
constexpr Attr<Ints> kShifts{"shifts", "shift"};
constexpr Attr<Ints> kDims{"dims", "axis"};
constexpr Attr<int64_t> kDim{"dim"};
constexpr Attr<int64_t> kOutputNum{"output_num", "num_split"};
constexpr Attr<int64_t> kBeginMask{"begin_mask"};
constexpr Attr<int64_t> kEndMask{"end_mask"};
constexpr Attr<int64_t> kEllipsisMask{"ellipsis_mask"};
constexpr Attr<int64_t> kNewAxisMask{"new_axis_mask"};
constexpr Attr<int64_t> kShrinkAxisMask{"shrink_axis_mask"};

Value slice(const Attributes& attrs, Value x) {
  const Shape& begin = attrs[attr::kBegin];
  const Shape& sizes = attrs[kSizes];
  Shape shape = x.shape();
  if (begin.size() != shape.size() || sizes.size() != shape.size()) {
    throw BadInput("expected 'begin' and 'size' to have an entry for each axis of {}", to_string(shape));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = sizes[axis] == -1 ? shape[axis] - begin[axis] : sizes[axis];
  return shape == x.shape() && begin == Shape(shape.size()) ? x : subsample(x, begin, Ints(shape.size(), 1), shape);
}

Value unpad(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const Ints& tail = attrs[attr::kTail];
  if (tail.size() != shape.size())
    throw BadInput("expected 'tail' to have an entry for each axis of {}", to_string(shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] - tail[axis];
  return crop(x, Ints(shape.size(), 0), shape);
}

Values split_into(Value x, size_t axis, const Shape& lengths) {
  Shape shape = x.shape();
  if (const Extent total = std::accumulate(lengths.begin(), lengths.end(), Extent()); total != shape[axis]) {
    throw UnequalShapes({shape[axis]}, {total}, "the parts do not add up to axis {} of {}", axis, to_string(shape));
  }
  Values parts;
  Shape begin(shape.size(), 0);
  for (const Extent& length : lengths) {
    shape[axis] = length;
    parts.push_back(lengths.size() == 1 ? x : subsample(x, begin, Ints(shape.size(), 1), shape));
    begin[axis] = begin[axis] + length;
  }
  return parts;
}

Values split(const Attributes& attrs, Value x) {
  const size_t axis = normalize_axis(attrs[attr::kAxis], x.rank());
  const int64_t count = positive(attrs, kOutputNum);
  const Extent length = x.shape()[axis];
  if (length.is_static() && length.value() % count != 0) {
    throw BadInput("cannot split {} into {} equal parts", length.value(), count);
  }
  limit::kOperators.check(count);
  return split_into(x, axis, Shape(count, resolve_reshape({count, -1}, {length})[1]));
}

Values split_with_size(const Attributes& attrs, Value x) {
  return split_into(x, normalize_axis(attrs[kDim], x.rank()), attrs[kSplitSize]);
}

Values unstack(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  const size_t axis = normalize_axis(attrs[attr::kAxis], shape.size());
  limit::kOperators.check(shape[axis].value());
  Values parts = split_into(x, axis, Shape(shape[axis].value(), 1));
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  for (Value& part : parts) part = reshape(part, shape);
  return parts;
}

struct Span {
  Extent first;
  Extent count;
};

/// 1 for a negative extent, and otherwise 0.
Extent is_negative(const Extent& extent) { return ceil_div(positive_part(extent * -1), limit::kTensor.most); }

/// An index that may count from the end.
Extent from_start(const Extent& index, const Extent& length) { return index + length * is_negative(index); }

/// Python's `begin:end:stride`, where an absent bound is the far end. Only the clipping that can matter to a slice that
/// is not empty is done, which keeps dynamic extents short.
Span python_slice(const Extent& length, const std::optional<Extent>& begin, const std::optional<Extent>& end,
                  int64_t stride) {
  if (stride == 0) throw BadInput("a stride is 0");
  const int64_t farthest = limit::kTensor.most;
  const int64_t step = std::abs(std::clamp(stride, -farthest, farthest));
  // A backward slice covers the same stretch as a forward one whose bounds are one higher.
  const int64_t shift = stride > 0 ? 0 : 1;
  const auto place = [&](const std::optional<Extent>& bound, bool is_lower) -> Extent {
    if (!bound) return is_lower ? 0 : length;
    if (bound->is_static() && (bound->value() >= farthest || bound->value() <= -farthest)) {
      return bound->value() < 0 ? 0 : length;
    }
    const Extent index = from_start(*bound, length) + shift;
    return is_lower ? positive_part(index) : least(length, index);
  };
  const Extent lower = place(stride > 0 ? begin : end, /*is_lower=*/true);
  const Extent upper = place(stride > 0 ? end : begin, /*is_lower=*/false);
  return {stride > 0 ? lower : upper - 1, ceil_div(positive_part(upper - lower), step)};
}

/// The elements that a strided slice takes from a tensor, and the shape that it gives them.
struct Selection {
  Shape first;
  Ints steps;
  Shape taken;
  Shape result;
};

Selection select_strided(const Attributes& attrs, const Shape& shape) {
  const Shape& begin = attrs[attr::kBegin];
  const Shape& end = attrs[attr::kEnd];
  const Ints& strides = attrs[attr::kStrides];
  if (end.size() != begin.size() || strides.size() != begin.size() || begin.size() >= 64) {
    throw BadInput("expected 'begin', 'end' and 'strides' of one length, below 64");
  }
  Shape taken = shape;
  Shape result;
  Shape first(taken.size(), 0);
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
      first[axis] = from_start(begin[i], taken[axis]);
      taken[axis++] = 1;
    } else {
      const Span span = python_slice(taken[axis], has(kBeginMask) ? std::nullopt : std::optional(begin[i]),
                                     has(kEndMask) ? std::nullopt : std::optional(end[i]), strides[i]);
      first[axis] = span.first;
      steps[axis] =
          span.count == 0 || span.count == 1 ? 1 : std::clamp(strides[i], -limit::kTensor.most, limit::kTensor.most);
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

/// A length such as that of `x[:n]` is the lesser of two, and no tie can make it the gradient's. So it is taken from
/// there. Once the extents are numbers, the two are compared like any others.
Selection with_clipped_lengths_of(Value dy, Selection selection) {
  require_rank(dy, selection.result.size(), "dy");
  auto taken = selection.taken.begin();
  for (size_t axis = 0; axis < dy.rank(); ++axis) {
    const Extent length = selection.result[axis];
    if (std::ranges::count(length.factors(), Extent::Factor::Kind::kPositivePart, &Extent::Factor::kind) == 0) continue;
    taken = std::find(taken, selection.taken.end(), length);
    *taken++ = selection.result[axis] = dy.shape()[axis];
  }
  return selection;
}

Value strided_slice_grad(const Attributes& attrs, Value dy) {
  const Shape& shape = attrs[attr::kShape];
  const Selection selection = with_clipped_lengths_of(dy, select_strided(attrs, shape));
  require_shape(dy, selection.result, "dy");
  const Value part = reshape(dy, selection.taken);
  Ints head;
  Ints tail;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Extent margin = shape[axis] - selection.taken[axis] - selection.first[axis];
    if (selection.steps[axis] != 1 || !margin.is_static() || !selection.first[axis].is_static() || margin.value() < 0) {
      return embed(filled(dy.builder(), Scalar::of(dy.dtype(), 0), shape), part, selection.first, selection.steps);
    }
    head.push_back(selection.first[axis].value());
    tail.push_back(margin.value());
  }
  return pad(part, head, tail);
}

Value strided_slice_update(const Attributes& attrs, Value x, Value value) {
  const Selection selection = select_strided(attrs, x.shape());
  if (value.dtype() != x.dtype()) throw BadInput("cannot put {} into {}", to_string(value.type()), to_string(x.type()));
  return embed(x, reshape(broadcast_to(value, selection.result), selection.taken), selection.first, selection.steps);
}

Value reverse(const Attributes& attrs, Value x) {
  for (const int64_t named : attrs[attr::kAxes]) {
    const size_t axis = normalize_axis(named, x.rank());
    if (x.shape()[axis] != 0) x = part_along(x, axis, x.shape()[axis] - 1, x.shape()[axis], -1);
  }
  return x;
}

Value roll(const Attributes& attrs, Value x) {
  if (attrs[kShifts].size() != attrs[kDims].size()) throw BadInput("expected a shift for each axis");
  for (size_t i = 0; i < attrs[kDims].size(); ++i) {
    const size_t axis = normalize_axis(attrs[kDims][i], x.rank());
    const int64_t length = x.shape()[axis].value();
    const int64_t shift = length == 0 ? 0 : (attrs[kShifts][i] % length + length) % length;
    if (shift == 0) continue;
    x = concat({part_along(x, axis, length - shift, shift), part_along(x, axis, 0, length - shift)},
               static_cast<int64_t>(axis));
  }
  return x;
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
      {.name = "StridedSliceUpdate",
       .operands = {"x", "value"},
       .attrs = slicing,
       .formula = formula(strided_slice_update),
       .note = "x, with `value` in the place of the slice."},
      {.name = "ReverseV2", .operands = {"x"}, .attrs = {attr::kAxes.required()}, .formula = formula(reverse)},
      {.name = "Roll", .operands = {"x"}, .attrs = {kShifts.required(), kDims.required()}, .formula = formula(roll)},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
