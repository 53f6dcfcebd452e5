// THOR's ways of laying out an image's windows as a matrix. Each has an order of its own.
#include "expanders/composites.h"
#include "expanders/windows.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kSizes{"ksizes", "kernel_size"};
constexpr Attr<Ints> kStrides{"strides", "stride"};
constexpr Attr<Ints> kDilates{"dilates", "dilations"};
constexpr Attr<std::string> kPaddingMode{"padding_mode", "pad_mode"};

/// A list of four is (1, h, w, 1).
Window window_of(const Attributes& attrs) {
  const auto setting = [&](const Attr<Ints>& key) {
    Ints list = attrs[key];
    if (list.size() == 4 && list.back() == 1) list.pop_back();
    return per_axis({key(list)}, key, 2);
  };
  return {setting(kSizes), setting(kStrides), setting(kDilates)};
}

/// [N, C1, C0, positions, taps], with zeros in the channels that fill the last block.
Value blocked_windows(Value x, const Window& window) {
  const Shape s = x.shape();
  const int64_t blocks = ceil_div(s[1].value(), kFractalTile);
  const Value whole = pad_to(x, {s[0], blocks * kFractalTile, s[2], s[3]});
  return reshape(unfold(whole, window),
                 {s[0], blocks, kFractalTile, element_count(window.positions(s)), element_count(window.taps())});
}

Value thor_im2col(const Attributes& attrs, Value x) {
  const Window bare{per_axis(attrs, kKernelSize, 2), per_axis(attrs, kWindowStride, 2),
                    per_axis(attrs, kWindowDilation, 2)};
  return transpose(unfold(x, bare.padded(x.shape(), attrs[kPadMode], attrs[kPad])), {1, 4, 5, 0, 2, 3});
}

Value new_im2col(const Attributes& attrs, Value x) {
  const Value y =
      transpose(unfold(x, window_of(attrs).padded(x.shape(), attrs[kPaddingMode], attrs[kPad])), {0, 2, 3, 4, 5, 1});
  const Shape s = y.shape();
  return reshape(y, {s[0], s[1], s[2], s[3] * s[4] * s[5]});
}

Value cus_img2col(const Attributes& attrs, Value x) {
  require_rank(x, 4, "x");
  Window window = window_of(attrs);
  for (const size_t axis : {0, 1}) {
    // So much at the end that the image's length over the stride, rounded down, is the number of positions.
    window.head[axis] = (window.reach(axis) - 1) / 2;
    window.tail[axis] = std::max<int64_t>(window.reach(axis) - window.head[axis] - window.stride[axis], 0);
  }
  const Value y = transpose(blocked_windows(x, window), {0, 3, 1, 4, 2});
  const Shape s = y.shape();
  return reshape(y, {s[0] * s[1], s[2] * s[3] * s[4]});
}

Value load_im2col(const Attributes& attrs, Value x) {
  const Value y = transpose(blocked_windows(x, window_of(attrs).padded(x.shape(), attrs[kPadMode])), {0, 3, 4, 1, 2});
  const Shape s = y.shape();
  const Extent columns = s[2] * s[3];
  const std::optional<Extent> per_image = s[1].divided_by(kFractalTile);
  const Shape leading = per_image ? Shape{s[0], *per_image} : Shape{ceil_div((s[0] * s[1]).value(), kFractalTile)};
  const Extent tiles = element_count(leading);
  const Value rows =
      pad_to(reshape(y, {s[0] * s[1], columns, kFractalTile}), {tiles * kFractalTile, columns, kFractalTile});
  return reshape(transpose(reshape(rows, {tiles, kFractalTile, columns, kFractalTile}), {0, 2, 1, 3}),
                 joined({leading, {columns, kFractalTile, kFractalTile}}));
}

Value transpose_02314(Value x) {
  require_rank(x, 4, "x");
  const Shape s = x.shape();
  return reshape(transpose(x, {0, 2, 3, 1}), {s[0] * s[2] * s[3], s[1]});
}

}  // namespace

std::vector<OpDef> im2col_ops() {
  std::vector<OpDef> ops = {
      {.name = "ThorIm2Col",
       .operands = {"x"},
       .attrs = {kKernelSize.required(), kPadMode.or_else("valid"), kPad.or_else({0}), kWindowStride.or_else({1}),
                 kWindowDilation.or_else({1})},
       .formula = formula(thor_im2col),
       .note = "`[C, h, w, N, rows, columns]`."},
      {.name = "NewIm2Col",
       .operands = {"x"},
       .attrs = {kSizes.required(), kPaddingMode.or_else("SAME"), kStrides.or_else({1}), kDilates.or_else({1}),
                 Attr<Ints>{kPad.name, "pads"}.or_else({0})},
       .formula = formula(new_im2col),
       .note = "`[N, rows, columns, h * w * C]`, with the channel innermost."},
      {.name = "CusImg2Col",
       .operands = {"x"},
       .attrs = {kSizes.required(), kStrides.required(), kDilates.or_else({1})},
       .formula = formula(cus_img2col),
       .note = "`[N * rows * columns, C1 * h * w * 16]`. Windows are centred on every stride-th pixel, from the first. "
               "Sizes are height, then width."},
      {.name = "LoadIm2Col",
       .operands = {"x"},
       .attrs = {kSizes.required(), kStrides.required(), kPadMode.or_else("same"), kDilates.or_else({1})},
       .formula = formula(load_im2col),
       .note = "Tiles of 16 positions by 16 channels, `[positions / 16, h * w * C1, 16, 16]`. The first axis is split "
               "by image if it can be. An odd padding has its extra at the end."},
      {.name = "CusTranspose02314",
       .operands = {"x"},
       .formula = formula(transpose_02314),
       .note = "`[N * H * W, C]`."},
  };
  for (OpDef& op : ops) op.widens = false;  // None of them computes.
  return ops;
}

}  // namespace gkfuse
