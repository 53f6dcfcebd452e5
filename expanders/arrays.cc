// Operators that join, repeat or reshape tensors.
#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<Shape> kMultiples{"multiples", "dims"};
constexpr Attr<Ints> kExtents{"shape"};
constexpr Attr<int64_t> kBlockSize{"block_size"};
constexpr Attr<int64_t> kCount{"N"};
constexpr Attr<bool> kTransposeFirst{"transpose_first"};

Value ones_like(Value x) { return filled(x.builder(), Scalar::of(x.dtype(), 1), x.shape()); }
Value zeros_like(Value x) { return filled(x.builder(), Scalar::of(x.dtype(), 0), x.shape()); }

Value identity(Value x) { return x; }

Values inplace_assign(Value /*target*/, Value value, Value result) { return {result, value}; }

Value count_of(Value x, const Shape& shape) { return x.builder().emit(Op::kCount, {}, {attr::kShape(shape)}); }
Value size_of(Value x) { return count_of(x, x.shape()); }

Value shape_of(Value x) {
  Values extents = {x.builder().constant(Tensor(DType::kInt64, {0}))};
  for (const Extent& extent : x.shape()) extents.push_back(reshape(count_of(x, {extent}), {1}));
  return concat(extents, 0);
}

Value flatten(Value x) {
  const Shape shape = x.shape();
  if (shape.empty()) throw BadInput("expected a rank of at least 1");
  return reshape(x, {shape[0], element_count({shape.begin() + 1, shape.end()})});
}

Value squeeze(const Attributes& attrs, Value x) {
  const Shape shape = x.shape();
  std::vector<bool> is_named(shape.size());
  for (const int64_t axis : attrs[attr::kAxes]) is_named[normalize_axis(axis, shape.size())] = true;
  Shape kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (is_named[axis] && shape[axis] != 1) {
      throw UnequalShapes({shape[axis]}, {1}, "axis {} of {} is not of extent 1", axis, to_string(shape));
    }
    if (attrs[attr::kAxes].empty() ? shape[axis] != 1 : !is_named[axis]) kept.push_back(shape[axis]);
  }
  return reshape(x, kept);
}

Value expand_dims(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(normalize_axis(attrs[attr::kAxis], shape.size() + 1)), 1);
  return reshape(x, shape);
}

Value confusion_transpose(const Attributes& attrs, Value x) {
  const auto permute = [&](Value value) { return x.builder().emit(Op::kTranspose, {value}, attrs); };
  const Shape shape = resolve_reshape({attrs[kExtents].begin(), attrs[kExtents].end()}, x.shape());
  return attrs[kTransposeFirst] ? reshape(permute(x), shape) : permute(reshape(x, shape));
}

Value depth_to_space(const Attributes& attrs, Value x) {
  require_rank(x, 4, "x");
  const bool is_last = has_channels_last(attrs);
  const Value deep = is_last ? x : transpose(x, {0, 2, 3, 1});
  const Shape s = deep.shape();
  const int64_t side = positive(attrs, kBlockSize);
  const std::optional<Extent> channels = s[3].divided_by(Extent(side) * side);
  if (!channels) throw BadInput("{} channels do not divide into blocks of {} by {}", to_string(s[3]), side, side);
  const Value rows = transpose(reshape(deep, {s[0], s[1], s[2], side, side, *channels}), {0, 1, 3, 2, 4, 5});
  const Value wide = reshape(rows, {s[0], s[1] * side, s[2] * side, *channels});
  return is_last ? wide : transpose(wide, {0, 3, 1, 2});
}

Value space_to_depth(const Attributes& attrs, Value x) {
  require_rank(x, 4, "x");
  const bool is_last = has_channels_last(attrs);
  const Value wide = is_last ? x : transpose(x, {0, 2, 3, 1});
  const Shape s = wide.shape();
  const int64_t side = positive(attrs, kBlockSize);
  const std::optional<Extent> height = s[1].divided_by(side);
  const std::optional<Extent> width = s[2].divided_by(side);
  if (!height || !width) throw BadInput("the image {} does not divide into blocks of {}", to_string(x.shape()), side);
  const Value blocks = transpose(reshape(wide, {s[0], *height, side, *width, side, s[3]}), {0, 1, 3, 2, 4, 5});
  const Value deep = reshape(blocks, {s[0], *height, *width, s[3] * side * side});
  return is_last ? deep : transpose(deep, {0, 3, 1, 2});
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
  return {concat(parts, axis)};
}

Values parallel_concat(const Values& parts, const Attributes& attrs) {
  if (parts[0].rank() == 0 || parts[0].shape()[0] != 1) {
    throw BadInput("expected each part to have a leading extent of 1, found {}", to_string(parts[0].shape()));
  }
  if (attrs[kCount] != 0 && attrs[kCount] != std::ssize(parts)) {
    throw BadInput("'N' is {}, but there are {} parts", attrs[kCount], parts.size());
  }
  for (const Value part : parts) require_shape(part, parts[0].shape(), "each part");
  const Value whole = concat(parts, 0);
  if (!attrs[kExtents].empty()) require_shape(whole, {attrs[kExtents].begin(), attrs[kExtents].end()}, "the result");
  return {whole};
}

Value tile(const Attributes& attrs, Value x) {
  Shape shape = x.shape();
  Shape copies = attrs[kMultiples];
  shape.insert(shape.begin(), std::max(shape.size(), copies.size()) - shape.size(), 1);
  copies.insert(copies.begin(), shape.size() - copies.size(), 1);
  // Each axis that is repeated and longer than 1 gets an axis for its copies in front.
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (copies[axis].is_negative_number()) throw BadInput("'multiples' holds {}", to_string(copies[axis]));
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

}  // namespace

std::vector<OpDef> array_ops() {
  std::vector<OpDef> ops = {
      {.name = "OnesLike", .operands = {"x"}, .formula = formula(ones_like)},
      {.name = "ZerosLike", .aliases = {"zeros_like_tensor"}, .operands = {"x"}, .formula = formula(zeros_like)},
      {.name = "Identity",
       .aliases = {"identity", "StopGradient", "stop_gradient", "Contiguous", "scalar_uadd", "scalar_to_array",
                   "array_to_scalar"},
       .operands = {"x"},
       .formula = formula(identity)},
      {.name = "InplaceAssign",
       .operands = {"target", "value", "result"},
       .updates = {{.result = 1, .operand = 0}},
       .formula = formula(inplace_assign)},
      {.name = "Shape",
       .aliases = {"TensorShape"},
       .operands = {"x"},
       .formula = formula(shape_of),
       .note = "As int64."},
      {.name = "Size", .operands = {"x"}, .formula = formula(size_of), .note = "As int64."},
      {.name = "Flatten", .operands = {"x"}, .formula = formula(flatten)},
      {.name = "Squeeze", .operands = {"x"}, .attrs = {attr::kAxes.or_else({})}, .formula = formula(squeeze)},
      {.name = "ExpandDims", .operands = {"x"}, .attrs = {attr::kAxis.required()}, .formula = formula(expand_dims)},
      {.name = "ConfusionTransposeD",
       .operands = {"x"},
       .attrs = {attr::kPerm.required(), kExtents.required(), kTransposeFirst.required()},
       .formula = formula(confusion_transpose),
       .note = "`shape` is the target of the reshape, whether that comes first or last."},
      {.name = "DepthToSpace",
       .operands = {"x"},
       .attrs = {kBlockSize.required(), kFormat.or_else("NCHW")},
       .formula = formula(depth_to_space),
       .note = "The place within a block is the outer part of the channel."},
      {.name = "Stack",
       .aliases = {"Pack"},
       .operands = {"parts..."},
       .attrs = {attr::kAxis.or_else(0)},
       .formula = stack},
      {.name = "ParallelConcat",
       .operands = {"parts..."},
       .attrs = {kExtents.or_else({}), kCount.or_else(0)},
       .formula = parallel_concat},
      {.name = "Tile", .operands = {"x"}, .attrs = {kMultiples.required()}, .formula = formula(tile)},
      {.name = "SpaceToDepth",
       .operands = {"x"},
       .attrs = {kBlockSize.required(), kFormat.or_else("NCHW")},
       .formula = formula(space_to_depth)},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
