#include <algorithm>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kTransposeA{"transpose_a", "transpose_x1"};
constexpr Attr<bool> kTransposeB{"transpose_b", "transpose_x2"};
constexpr Attr<bool> kPackB{"pack_b"};

constexpr Attr<std::string> kPadMode{"pad_mode"};
constexpr Attr<Ints> kPadList{"pad_list"};
constexpr Attr<Ints> kStride{"stride"};
constexpr Attr<Ints> kDilation{"dilation"};
constexpr Attr<int64_t> kGroups{"groups", "group"};

Value matrix(Value x, bool transposed) {
  if (x.rank() < 2) throw BadInput("expected a matrix, found shape {}", to_string(x.shape()));
  Ints perm = axis_range(0, x.rank());
  if (transposed) std::swap(perm.end()[-1], perm.end()[-2]);
  return transpose(x, perm);
}

Values matmul(const Values& operands, const Attributes& attrs) {
  if (attrs[kPackB]) {
    throw Unsupported("with pack_b, b arrives packed in panels whose width the file does not record");
  }
  const Value a = matrix(operands[0], attrs[kTransposeA]);
  const Value b = matrix(operands[1], attrs[kTransposeB]);
  const bool is_outer_product = a.shape().back() == 1 && b.shape().end()[-2] == 1;
  const Value product = is_outer_product ? a * b : a.builder().emit(Op::kContract, {a, b});
  return {operands.size() == 3 ? product + operands[2] : product};
}

/// The entry for the height (0) or the width (1), from a list that ends with those two.
int64_t spatial(const Attributes& attrs, const Attr<Ints>& key, size_t axis) {
  const Ints& list = attrs[key];
  if (list.empty() || std::ranges::min(list) < 1) throw BadInput("expected '{}' to hold positive numbers", key.name);
  return list.size() == 1 ? list[0] : list[list.size() - 2 + axis];
}

/// Top, bottom, left and right. A `pad_list` is the padding that is left to do, whatever `pad_mode` says.
Ints padding(const Attributes& attrs, const Shape& image, const Shape& weight) {
  if (attrs[kPadList].size() == 4) return attrs[kPadList];
  if (!attrs[kPadList].empty()) throw BadInput("expected 'pad_list' to have 4 entries");
  if (attrs[kPadMode] == "valid" || attrs[kPadMode] == "VALID") return {0, 0, 0, 0};
  if (attrs[kPadMode] != "same" && attrs[kPadMode] != "SAME")
    throw BadInput("pad_mode '{}' needs 'pad_list'", attrs[kPadMode]);
  Ints pads;
  for (const size_t axis : {0, 1}) {
    const int64_t length = image[axis + 1].value();
    const int64_t stride = spatial(attrs, kStride, axis);
    const int64_t reach = (weight[axis + 1].value() - 1) * spatial(attrs, kDilation, axis) + 1;
    const int64_t total = std::max<int64_t>(0, (ceil_div(length, stride) - 1) * stride + reach - length);
    pads.insert(pads.end(), {total / 2, total - total / 2});
  }
  return pads;
}

Value conv2d(const Attributes& attrs, Value x, Value weight) {
  if (x.rank() != 4 || weight.rank() != 4) {
    throw BadInput("expected operands of rank 4, found {} and {}", to_string(x.shape()), to_string(weight.shape()));
  }
  const bool channels_first = attrs[kFormat] != "NHWC";
  if (channels_first) {
    x = transpose(x, {0, 2, 3, 1});
    weight = transpose(weight, {0, 2, 3, 1});
  }
  const Shape w = weight.shape();
  const int64_t groups = attrs[kGroups];
  const std::optional<Extent> filters = w[0].divided_by(groups);
  if (groups < 1 || !filters || x.shape()[3] != w[3] * groups) {
    throw BadInput("{} channels do not fit {} filters of {} channels in {} groups", to_string(x.shape()[3]),
                   to_string(w[0]), to_string(w[3]), groups);
  }

  const Ints pads = padding(attrs, x.shape(), w);
  Value windows = pad(x, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0});
  for (const size_t axis : {0, 1}) {
    windows = x.builder().emit(
        Op::kWindow, {windows},
        {attr::kAxis(static_cast<int64_t>(axis) + 1), attr::kSize(w[axis + 1].value()),
         attr::kStride(spatial(attrs, kStride, axis)), attr::kDilation(spatial(attrs, kDilation, axis))});
  }
  const Shape out = windows.shape();  // [batch, y, x, channel, window y, window x]
  const Extent positions = out[0] * out[1] * out[2];
  const Extent depth = w[1] * w[2] * w[3];
  const Value patches = transpose(reshape(windows, {positions, groups, w[3], w[1], w[2]}), {1, 0, 3, 4, 2});
  const Value product = x.builder().emit(Op::kContract, {reshape(patches, {groups, positions, depth}),
                                                         matrix(reshape(weight, {groups, *filters, depth}), true)});
  const Value y = reshape(transpose(product, {1, 0, 2}), {out[0], out[1], out[2], w[0]});
  return channels_first ? transpose(y, {0, 3, 1, 2}) : y;
}

}  // namespace

std::vector<OpDef> product_ops() {
  const std::vector<AttrDef> flags = {kTransposeA.or_else(false), kTransposeB.or_else(false), kPackB.or_else(false)};
  return {
      {.name = "MatMul", .operands = {"a", "b", "bias?"}, .attrs = flags, .formula = matmul},
      {.name = "BatchMatMul", .operands = {"a", "b", "bias?"}, .attrs = flags, .formula = matmul},
      {.name = "Conv2D",
       .operands = {"x", "weight"},
       .attrs = {kStride.or_else({1}), kDilation.or_else({1}), kPadMode.or_else("valid"), kPadList.or_else({}),
                 kGroups.or_else(1), kFormat.or_else("NCHW")},
       .formula = formula(conv2d)},
  };
}

}  // namespace gkfuse
