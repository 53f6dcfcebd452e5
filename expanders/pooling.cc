// Pooling is a reduction over the taps of an image's windows.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/windows.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kStrides{"strides", "stride"};
constexpr Attr<Ints> kPads{"pads"};
constexpr Attr<bool> kCeilMode{"ceil_mode"};
constexpr Attr<bool> kCountsPadding{"count_include_pad"};
constexpr Attr<int64_t> kDivisor{"divisor_override"};
constexpr Attr<bool> kLastNan{"last_nan"};
constexpr Attr<DType> kArgmaxType{"argmax_type"};

/// With the channels last, MindSpore may put their 1 last in these lists too.
Ints setting(const Attributes& attrs, const Attr<Ints>& key, size_t rank, bool ends_with_channels) {
  Ints list = attrs[key];
  if (list.size() == rank + 2 && list.back() == 1 && (ends_with_channels || list[1] != 1)) list.pop_back();
  return per_axis({key(list)}, key, rank);
}

/// With `ceil_mode`, a last window may hang over the end, if it starts before the padding does.
Window overhanging(const Attributes& attrs, Window window, const Shape& image) {
  const Shape positions = window.positions(image);
  for (size_t axis = 0; axis < window.rank() && attrs[kCeilMode]; ++axis) {
    const int64_t next = positions[axis].value() * window.stride[axis];
    const int64_t end = window.head[axis] + image[axis + 2].value();
    const int64_t wanted = next + window.reach(axis) - end;
    if (next < end && wanted - window.stride[axis] < window.tail[axis]) window.tail[axis] = wanted;
  }
  return window;
}

Window window_of(const Attributes& attrs, const Shape& image, size_t rank, bool ends_with_channels = false) {
  const Window bare{setting(attrs, kKernelSize, rank, ends_with_channels),
                    setting(attrs, kStrides, rank, ends_with_channels), Ints(rank, 1)};
  const bool is_listed = attrs[kPadList] != Ints(attrs[kPadList].size());
  return bare.padded(image, is_listed ? "pad" : attrs[kPadMode], is_listed ? attrs[kPadList] : Ints{0});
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
  const Window window = overhanging(attrs, window_of(attrs, x.shape(), kRank), x.shape());
  return in_format(attrs, over_taps(Op::kReduceMax, unfold(x, window, -INFINITY), window));
}

/// Takes the places of NaNs to negative numbers, in reverse order, so that the last NaN comes first. It is its own
/// inverse.
Value mirrored_where(Value condition, Value places) {
  return select(condition, places.builder().constant(places.dtype(), -1) - places, places);
}

template <size_t kRank>
Values max_pool_with_argmax(const Attributes& attrs, Value x) {
  const Ints& pads = attrs[kPads];
  Ints ends;
  for (size_t i = pads.size() - std::min(pads.size(), kRank); i < pads.size(); ++i)
    ends.insert(ends.end(), pads.size() == 1 ? 1 : 2, pads[i]);
  const Window bare{per_axis(attrs, kKernelSize, kRank), per_axis(attrs, kStrides, kRank),
                    per_axis(attrs, kWindowDilation, kRank)};
  const Window window = overhanging(attrs, bare.padded(x.shape(), "pad", ends), x.shape());
  const Value taps = unfold(x, window, -INFINITY);
  const Value greatest = over_taps(Op::kReduceMax, taps, window);
  Shape image = x.shape();
  image[0] = image[1] = 1;
  const Value places = unfold(reshape(places_along(x.builder(), {element_count(image)}, 0), image), window, INFINITY);
  const auto in_order = [&](Value of, Value each) {
    return attrs[kLastNan] ? mirrored_where(unary(Op::kIsNan, of), each) : each;
  };
  const Value first = first_place(is_greatest(taps, tap_axes(window)), in_order(taps, places), tap_axes(window));
  return {greatest, cast(in_order(greatest, reshape(first, greatest.shape())), attrs[kArgmaxType])};
}

Value to_first_maxima(Value x, Value dy, const Window& window, bool to_last_nan = false) {
  require_shape(dy, joined({{x.shape()[0], x.shape()[1]}, window.positions(x.shape())}), "dy");
  const Value taps = unfold(x, window, -INFINITY);
  Value wins = is_greatest(taps, tap_axes(window));
  if (window.is_padded()) wins = both(wins, coverage(x, window, DType::kBool));
  Value numbers = reshape(places_along(x.builder(), {element_count(window.taps())}, 0), window.taps());
  if (to_last_nan) numbers = mirrored_where(unary(Op::kIsNan, taps), numbers);
  const Value is_winner = equal(first_place(wins, numbers, tap_axes(window)), numbers);
  return fold(keep_where(is_winner, reshape(dy, joined({dy.shape(), Shape(window.rank(), 1)}))), window, x.shape());
}

template <size_t kRank>
Value max_pool_gradient(const Attributes& attrs, Value x, Value y, Value dy) {
  require_shape(y, dy.shape(), "y");
  x = channels_first(attrs, x);
  return in_format(attrs,
                   to_first_maxima(x, channels_first(attrs, dy),
                                   overhanging(attrs, window_of(attrs, x.shape(), kRank), x.shape()), attrs[kLastNan]));
}

Values gradient_with_argmax(const Values& operands, const Attributes& attrs) {
  const Value x = channels_first(attrs, operands[0]);
  const Window window = window_of(attrs, x.shape(), 2, /*ends_with_channels=*/true);
  return {in_format(attrs, to_first_maxima(x, channels_first(attrs, operands[1]), window))};
}

/// The mean of each window.
struct Average {
  Window window;
  /// The padding that counts as part of the image.
  Window counted = {window.size, window.stride, window.dilation};
  /// Unless it is 0, it takes the place of the count.
  int64_t divisor = 0;

  Value count_for(Value x) const {
    if (divisor != 0) return count_like(x, divisor);
    Window rest = window;
    for (size_t axis = 0; axis < window.rank(); ++axis) {
      rest.head[axis] -= counted.head[axis];
      rest.tail[axis] -= counted.tail[axis];
    }
    if (!rest.is_padded()) return count_like(x, element_count(window.taps()));
    return over_taps(Op::kReduceSum, coverage(with_padding(x, counted), rest, x.dtype()), window);
  }

  Value of(Value x) const { return over_taps(Op::kReduceSum, unfold(x, window), window) / count_for(x); }

  Value gradient(Value dy, const Shape& image) const {
    const Shape positions = joined({{image[0], image[1]}, window.positions(image)});
    require_shape(dy, positions, "dy");
    const Value share = dy / count_for(filled(dy.builder(), Scalar::of(dy.dtype(), 0), image));
    const Value each = reshape(share, joined({positions, Shape(window.rank(), 1)}));
    return fold(broadcast_to(each, joined({positions, window.taps()})), window, image);
  }
};

Value average_pool(const Attributes& attrs, Value x) {
  x = channels_first(attrs, x);
  return in_format(attrs, Average{window_of(attrs, x.shape(), 2)}.of(x));
}

Value average_pool_gradient(const Attributes& attrs, Value x, Value /*y*/, Value dy) {
  const Shape image = channels_first(attrs, x.shape());
  return in_format(attrs, Average{window_of(attrs, image, 2)}.gradient(channels_first(attrs, dy), image));
}

Average average_3d(const Attributes& attrs, const Shape& image) {
  const Window stated = window_of(attrs, image, 3);
  Average average{.window = overhanging(attrs, stated, image), .divisor = attrs[kDivisor]};
  if (attrs[kCountsPadding]) average.counted = stated;
  return average;
}

Value average_pool_3d(const Attributes& attrs, Value x) {
  x = channels_first(attrs, x);
  return in_format(attrs, average_3d(attrs, x.shape()).of(x));
}

Value average_pool_3d_gradient(const Attributes& attrs, Value dy) {
  const Shape image = channels_first(attrs, attrs[attr::kShape]);
  return in_format(attrs, average_3d(attrs, image).gradient(channels_first(attrs, dy), image));
}

std::vector<AttrDef> settings(const char* format, const std::vector<AttrDef>& more = {kCeilMode.or_else(false)}) {
  std::vector<AttrDef> all = {kKernelSize.or_else({1}), kStrides.or_else({1}), kPadMode.or_else("valid"),
                              kFormat.or_else(format), kPadList.or_else({})};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

}  // namespace

std::vector<OpDef> pooling_ops() {
  const std::vector<AttrDef> with_argmax = {kKernelSize.required(),   kStrides.required(),
                                            kPads.or_else({0}),       kWindowDilation.or_else({1}),
                                            kCeilMode.or_else(false), kArgmaxType.or_else(DType::kInt64),
                                            kLastNan.or_else(false)};
  const std::vector<AttrDef> of_gradient = {kCeilMode.or_else(false), kLastNan.or_else(false)};
  return {
      {.name = "MaxPoolWithArgmaxV2",
       .operands = {"x"},
       .attrs = with_argmax,
       .formula = formula(max_pool_with_argmax<2>),
       .widens = false,
       .note = "The second result is the place of the first maximum within its channel."},
      {.name = "MaxPool3DWithArgmax",
       .operands = {"x"},
       .attrs = with_argmax,
       .formula = formula(max_pool_with_argmax<3>),
       .widens = false},
      {.name = "AvgPool3D",
       .operands = {"x"},
       .attrs = settings("NCDHW", {kCeilMode.or_else(false), kCountsPadding.or_else(true), kDivisor.or_else(0)}),
       .formula = formula(average_pool_3d)},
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
       .attrs = settings("NCHW", of_gradient),
       .formula = formula(max_pool_gradient<2>),
       .note = "A window's gradient goes to its first NaN, or with `last_nan` its last, or else to its first maximum. "
               "Both are found in x."},
      {.name = "MaxPool3DGrad",
       .operands = {"x", "y", "dy"},
       .attrs = settings("NCDHW", of_gradient),
       .formula = formula(max_pool_gradient<3>)},
      {.name = "MaxPoolGradWithArgmax",
       .operands = {"x", "dy", "argmax?"},
       .attrs = settings("NCHW", {}),
       .formula = gradient_with_argmax,
       .note = "Its lists are `(1, h, w, 1)`. `argmax` is not read, since each device encodes it in its own way."},
      {.name = "AvgPool",
       .operands = {"x"},
       .attrs = settings("NCHW", {}),
       .formula = formula(average_pool),
       .note = "Padding does not count."},
      {.name = "AvgPoolGrad",
       .operands = {"x", "y", "dy"},
       .attrs = settings("NCHW", {}),
       .formula = formula(average_pool_gradient)},
      {.name = "AvgPool3DGrad",
       .operands = {"dy"},
       .attrs = settings("NCDHW", {kCeilMode.or_else(false), kCountsPadding.or_else(true), kDivisor.or_else(0),
                                   attr::kShape.required()}),
       .formula = formula(average_pool_3d_gradient),
       .note = "`shape` is the image's."},
  };
}

}  // namespace gkfuse
