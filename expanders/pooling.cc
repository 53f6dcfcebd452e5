#include <cmath>

#include "expanders/composites.h"
#include "expanders/windows.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kStrides{"strides", "stride"};
constexpr Attr<Ints> kOutputSize{"output_size"};

/// With the channels last, MindSpore may put their 1 last in these lists too.
Ints setting(const Attributes& attrs, const Attr<Ints>& key, size_t rank, bool ends_with_channels) {
  Ints list = attrs[key];
  if (list.size() == rank + 2 && list.back() == 1 && (ends_with_channels || list[1] != 1)) list.pop_back();
  return per_axis({key(list)}, key, rank);
}

Window window_of(const Attributes& attrs, Value x, size_t rank, bool ends_with_channels = false) {
  const Window bare{setting(attrs, kKernelSize, rank, ends_with_channels),
                    setting(attrs, kStrides, rank, ends_with_channels), Ints(rank, 1)};
  const bool is_listed = attrs[kPadList] != Ints(attrs[kPadList].size());
  return bare.padded(x.shape(), is_listed ? "pad" : attrs[kPadMode], is_listed ? attrs[kPadList] : Ints{0});
}

Ints tap_axes(const Window& window) { return axis_range(window.rank() + 2, 2 * window.rank() + 2); }

Value over_taps(Op op, Value taps, const Window& window) {
  return taps.builder().emit(op, {taps}, {attr::kAxes(tap_axes(window))});
}

/// The windows of an image that has 1 throughout, in which the padding is 0.
Value coverage(Value x, const Window& window, DType dtype) {
  Shape image = x.shape();
  image[0] = image[1] = 1;
  return unfold(filled(x.builder(), Scalar::of(dtype, 1), image), window);
}

template <size_t kRank>
Value max_pool(const Attributes& attrs, Value x) {
  x = channels_first(attrs, x);
  const Window window = window_of(attrs, x, kRank);
  return in_format(attrs, over_taps(Op::kReduceMax, unfold(x, window, -INFINITY), window));
}

Value to_first_maxima(Value x, Value dy, const Window& window) {
  require_shape(dy, joined({{x.shape()[0], x.shape()[1]}, window.positions(x.shape())}), "dy");
  Value wins = is_greatest(unfold(x, window, -INFINITY), tap_axes(window));
  if (window.is_padded()) wins = both(wins, coverage(x, window, DType::kBool));
  const Value numbers = reshape(places_along(x.builder(), {element_count(window.taps())}, 0), window.taps());
  const Value is_winner = equal(first_place(wins, numbers, tap_axes(window)), numbers);
  return fold(keep_where(is_winner, reshape(dy, joined({dy.shape(), Shape(window.rank(), 1)}))), window, x.shape());
}

template <size_t kRank>
Value max_pool_gradient(const Attributes& attrs, Value x, Value y, Value dy) {
  require_shape(y, dy.shape(), "y");
  x = channels_first(attrs, x);
  return in_format(attrs, to_first_maxima(x, channels_first(attrs, dy), window_of(attrs, x, kRank)));
}

Values gradient_with_argmax(const Values& operands, const Attributes& attrs) {
  const Value x = channels_first(attrs, operands[0]);
  const Window window = window_of(attrs, x, 2, /*ends_with_channels=*/true);
  return {in_format(attrs, to_first_maxima(x, channels_first(attrs, operands[1]), window))};
}

Value average(Value x, const Window& window) {
  const Value total = over_taps(Op::kReduceSum, unfold(x, window), window);
  if (!window.is_padded()) return total / count_like(total, element_count(window.taps()));
  return total / over_taps(Op::kReduceSum, coverage(x, window, x.dtype()), window);
}

Value average_pool(const Attributes& attrs, Value x) {
  x = channels_first(attrs, x);
  return in_format(attrs, average(x, window_of(attrs, x, 2)));
}

Value adaptive_average_pool(const Attributes& attrs, Value x) {
  require_rank(x, 4, "x");
  const Shape s = x.shape();
  const Ints size = per_axis(attrs, kOutputSize, 2);
  const std::optional<Extent> height = s[2].divided_by(size[0]);
  const std::optional<Extent> width = s[3].divided_by(size[1]);
  if (!height || !width) throw Unsupported("the image {} does not divide into equal windows", to_string(s));
  return reshape(mean(reshape(x, {s[0], s[1], size[0], *height, size[1], *width}), {3, 5}),
                 {s[0], s[1], size[0], size[1]});
}

std::vector<AttrDef> settings(const char* format) {
  return {kKernelSize.or_else({1}), kStrides.or_else({1}), kPadMode.or_else("valid"), kFormat.or_else(format),
          kPadList.or_else({})};
}

}  // namespace

std::vector<OpDef> pooling_ops() {
  return {
      {.name = "MaxPool",
       .operands = {"x"},
       .attrs = settings("NCHW"),
       .formula = formula(max_pool<2>),
       .widens = false,
       .note = "Padding never wins."},
      {.name = "MaxPool3D",
       .operands = {"x"},
       .attrs = settings("NCDHW"),
       .formula = formula(max_pool<3>),
       .widens = false},
      {.name = "MaxPoolGrad",
       .operands = {"x", "y", "dy"},
       .attrs = settings("NCHW"),
       .formula = formula(max_pool_gradient<2>),
       .note = "A window's gradient goes to its first NaN, or else its first maximum. Both are found in x."},
      {.name = "MaxPool3DGrad",
       .operands = {"x", "y", "dy"},
       .attrs = settings("NCDHW"),
       .formula = formula(max_pool_gradient<3>)},
      {.name = "MaxPoolGradWithArgmax",
       .operands = {"x", "dy", "argmax?"},
       .attrs = settings("NCHW"),
       .formula = gradient_with_argmax,
       .note = "Its lists are `(1, h, w, 1)`. `argmax` is not read, since each device encodes it in its own way."},
      {.name = "AvgPool",
       .operands = {"x"},
       .attrs = settings("NCHW"),
       .formula = formula(average_pool),
       .note = "Padding does not count."},
      {.name = "AdaptiveAvgPool2D",
       .aliases = {"AdaptiveAvgPool2DExt"},
       .operands = {"x"},
       .attrs = {kOutputSize.required()},
       .formula = formula(adaptive_average_pool),
       .note = "Only for sizes that divide the image's."},
  };
}

}  // namespace gkfuse
