// A convolution and its gradients are products of the filters, the image's windows and the result's gradient.
#include <algorithm>

#include "expanders/composites.h"
#include "expanders/windows.h"

namespace gkfuse {
namespace {

constexpr Attr<int64_t> kGroups{"groups", "group"};
constexpr Attr<Ints> kInputSize{"input_size", "input_sizes"};
constexpr Attr<Ints> kFilterSize{"filter_size", "filter_sizes"};

/// All shapes have their channels first: the image is [N, C, ...], and the filters are [F, C / groups, ...].
class Convolution {
 public:
  Convolution(const Attributes& attrs, Shape image, Shape filters, int64_t groups)
      : image_(std::move(image)),
        filters_(std::move(filters)),
        groups_(groups),
        is_channels_last_(has_channels_last(attrs)) {
    if (image_.size() < 3 || filters_.size() != image_.size()) {
      throw BadInput("the image {} and the filters {} must have one rank", to_string(image_), to_string(filters_));
    }
    if (groups < 1 || !filters_[0].divided_by(groups) || image_[1] != filters_[1] * groups) {
      throw BadInput("{} channels do not fit {} filters of {} channels in {} groups", to_string(image_[1]),
                     to_string(filters_[0]), to_string(filters_[1]), groups);
    }
    const size_t rank = image_.size() - 2;
    const Window bare{static_shape({filters_.begin() + 2, filters_.end()}), per_axis(attrs, kWindowStride, rank),
                      per_axis(attrs, kWindowDilation, rank)};
    // A `pad_list` is the padding that is left to do, whatever `pad_mode` says. It is -1 where that is not known.
    window_ = attrs[kPadList] == Ints(attrs[kPadList].size(), -1) ? bare.padded(image_, attrs[kPadMode], attrs[kPad])
                                                                  : bare.padded(image_, "pad", attrs[kPadList]);
  }

  Value forward(Value x, Value weight) const {
    const Value rows =
        reshape(in_depth_order(reshape(weight, {filters_[0], filters_[1], taps()})), {groups_, per_group(), depth()});
    return reshape(contract(rows, transposed(patches(x))), result_shape());
  }

  Value filter_gradient(Value dy, Value x) const {
    require_shape(dy, result_shape(), "dy");
    const Extent samples = image_[0] * positions();
    const Value slopes = transpose(reshape(dy, {image_[0], filters_[0], positions()}), {1, 0, 2});
    const Value rows = contract(reshape(slopes, {groups_, per_group(), samples}),
                                reshape(transpose(patches(x), {1, 0, 2, 3}), {groups_, samples, depth()}));
    return reshape(is_channels_last_ ? transposed(reshape(rows, {filters_[0], taps(), filters_[1]})) : rows, filters_);
  }

  Value input_gradient(Value dy, Value weight) const {
    require_shape(dy, result_shape(), "dy");
    if (std::ranges::max(window_.stride) == 1) return convolve_backwards(dy, weight);
    const Value rows = transposed(reshape(weight, {groups_, per_group(), depth()}));
    const Value slopes = reshape(dy, {image_[0], groups_, per_group(), positions()});
    // With one filter to a group there is nothing to sum, and so no temporary.
    const Value columns =
        per_group() == 1 ? cast(rows, widened(dy.dtype())) * cast(slopes, widened(dy.dtype())) : contract(rows, slopes);
    const Value by_position = transposed(reshape(columns, {image_[0], image_[1], taps(), positions()}));
    const Shape unfolded = joined({{image_[0], image_[1]}, window_.positions(image_), window_.taps()});
    return fold(reshape(by_position, unfolded), window_, image_);
  }

 private:
  Extent per_group() const { return *filters_[0].divided_by(groups_); }
  Extent taps() const { return element_count(window_.taps()); }
  Extent depth() const { return filters_[1] * taps(); }
  Extent positions() const { return element_count(window_.positions(image_)); }
  Shape result_shape() const { return joined({{image_[0], filters_[0]}, window_.positions(image_)}); }

  /// [..., channels, taps] in the order in which memory has them.
  Value in_depth_order(Value x) const { return is_channels_last_ ? transposed(x) : x; }

  /// [N, groups, positions, depth]
  Value patches(Value x) const {
    const Value windows = reshape(unfold(x, window_), {image_[0], groups_, filters_[1], positions(), taps()});
    return reshape(in_depth_order(transpose(windows, {0, 1, 3, 2, 4})), {image_[0], groups_, positions(), depth()});
  }

  /// With a stride of 1, the gradient is a convolution with the mirrored filters, and needs no temporary.
  Value convolve_backwards(Value dy, Value weight) const {
    Convolution back = *this;
    back.filters_ = joined({{image_[1], per_group()}, window_.taps()});
    Ints head(image_.size());
    Ints tail(image_.size());
    Ints last_tap(image_.size());
    Ints steps(image_.size(), 1);
    for (size_t axis = 0; axis < window_.rank(); ++axis) {
      head[axis + 2] = window_.reach(axis) - 1 - std::exchange(back.window_.head[axis], 0);
      tail[axis + 2] = window_.reach(axis) - 1 - std::exchange(back.window_.tail[axis], 0);
      last_tap[axis + 2] = window_.size[axis] - 1;
      steps[axis + 2] = -1;
    }
    const Value mirrored = subsample(weight, {last_tap.begin(), last_tap.end()}, steps, filters_);
    const Value swapped = transpose(reshape(mirrored, {groups_, per_group(), filters_[1], taps()}), {0, 2, 1, 3});
    const Value padded = pad_or_crop(dy, head, tail);
    back.image_ = padded.shape();
    return back.forward(padded, reshape(swapped, back.filters_));
  }

  Shape image_;
  Shape filters_;
  int64_t groups_;
  bool is_channels_last_;
  Window window_;
};

Value taken(const Attributes& attrs, Value x) { return channels_first(attrs, unwidened(x)); }

Shape taken(const Attributes& attrs, const Attr<Ints>& key) {
  return channels_first(attrs, Shape(attrs[key].begin(), attrs[key].end()));
}

/// A batch of -1 is that of `dy`, which may be dynamic.
Shape image_shape(const Attributes& attrs, Value dy) {
  Shape image = taken(attrs, kInputSize);
  if (!image.empty() && image[0] == -1 && dy.rank() > 0) image[0] = dy.shape()[0];
  return image;
}

template <size_t kRank>
Value convolve(const Attributes& attrs, Value x, Value weight) {
  require_rank(x, kRank, "x");
  x = taken(attrs, x);
  weight = taken(attrs, weight);
  return in_format(attrs, Convolution(attrs, x.shape(), weight.shape(), attrs[kGroups]).forward(x, weight));
}

Value input_gradient(const Attributes& attrs, Value dy, Value weight) {
  weight = taken(attrs, weight);
  const Convolution convolution(attrs, image_shape(attrs, dy), weight.shape(), attrs[kGroups]);
  return in_format(attrs, convolution.input_gradient(taken(attrs, dy), weight));
}

Value input_gradient_3d(const Attributes& attrs, Value weight, Value dy) {
  require_rank(dy, 5, "dy");
  return input_gradient(attrs, dy, weight);
}

Value transposed_3d(const Attributes& attrs, Value x, Value weight) { return input_gradient_3d(attrs, weight, x); }

Value filter_gradient(const Attributes& attrs, Value dy, Value x) {
  x = taken(attrs, x);
  const Convolution convolution(attrs, x.shape(), taken(attrs, kFilterSize), attrs[kGroups]);
  return in_format(attrs, convolution.filter_gradient(taken(attrs, dy), x));
}

Value filter_gradient_3d(const Attributes& attrs, Value x, Value dy) {
  require_rank(x, 5, "x");
  return filter_gradient(attrs, dy, x);
}

/// Its filters are [multiplier, C, h, w].
Convolution depthwise(const Attributes& attrs, const Shape& image, const Shape& filters) {
  if (filters.size() != 4) throw BadInput("expected filters of rank 4, found {}", to_string(filters));
  return {attrs, image, {filters[0] * filters[1], 1, filters[2], filters[3]}, filters[1].value()};
}

Value by_channel(const Attributes& attrs, Value weight) {
  require_rank(weight, 4, "weight");
  const Value moved = transpose(taken(attrs, weight), {1, 0, 2, 3});
  const Shape s = moved.shape();
  return reshape(moved, {s[0] * s[1], 1, s[2], s[3]});
}

Value depthwise_convolve(const Attributes& attrs, Value x, Value weight) {
  x = taken(attrs, x);
  return in_format(
      attrs, depthwise(attrs, x.shape(), channels_first(attrs, weight.shape())).forward(x, by_channel(attrs, weight)));
}

Value depthwise_input_gradient(const Attributes& attrs, Value weight, Value dy) {
  const Convolution convolution = depthwise(attrs, image_shape(attrs, dy), channels_first(attrs, weight.shape()));
  return in_format(attrs, convolution.input_gradient(taken(attrs, dy), by_channel(attrs, weight)));
}

Value depthwise_filter_gradient(const Attributes& attrs, Value x, Value dy) {
  x = taken(attrs, x);
  const Shape s = taken(attrs, kFilterSize);
  const Value gradient = depthwise(attrs, x.shape(), s).filter_gradient(taken(attrs, dy), x);
  return in_format(attrs, transpose(reshape(gradient, {s[1], s[0], s[2], s[3]}), {1, 0, 2, 3}));
}

std::vector<AttrDef> with_settings(std::vector<AttrDef> own, const char* format = "NCHW") {
  own.insert(own.end(), {kWindowStride.or_else({1}), kWindowDilation.or_else({1}), kPadMode.or_else("valid"),
                         kPad.or_else({0}), kPadList.or_else({}), kFormat.or_else(format)});
  return own;
}

}  // namespace

std::vector<OpDef> convolution_ops() {
  const AttrDef groups = kGroups.or_else(1);
  return {
      {.name = "Conv2D",
       .operands = {"x", "weight"},
       .attrs = with_settings({groups}),
       .formula = formula(convolve<4>),
       .note =
           "The weight has the image's format. A `pad_list` overrules `pad_mode`, here and in the other convolutions."},
      {.name = "Conv2DBackpropInput",
       .operands = {"dy", "weight"},
       .attrs = with_settings({kInputSize.required(), groups}),
       .formula = formula(input_gradient),
       .note = "`input_size` may start with -1, for the batch of dy."},
      {.name = "Conv2DBackpropFilter",
       .operands = {"dy", "x"},
       .attrs = with_settings({kFilterSize.required(), groups}),
       .formula = formula(filter_gradient)},
      {.name = "Conv3D",
       .operands = {"x", "weight"},
       .attrs = with_settings({groups}, "NCDHW"),
       .formula = formula(convolve<5>)},
      {.name = "Conv3DBackpropInput",
       .operands = {"weight", "dy"},
       .attrs = with_settings({kInputSize.required(), groups}, "NCDHW"),
       .formula = formula(input_gradient_3d)},
      {.name = "Conv3DTranspose",
       .operands = {"x", "weight"},
       .attrs = with_settings({kInputSize.required(), groups}, "NCDHW"),
       .formula = formula(transposed_3d),
       .note = "`input_size` is the result's shape."},
      {.name = "DepthwiseConv2dNative",
       .operands = {"x", "weight"},
       .attrs = with_settings({}),
       .formula = formula(depthwise_convolve),
       .note = "The weight is `[M, C, h, w]`, and filter m of channel c gives the channel `c * M + m`."},
      {.name = "DepthwiseConv2dNativeBackpropInput",
       .operands = {"weight", "dy"},
       .attrs = with_settings({kInputSize.required()}),
       .formula = formula(depthwise_input_gradient)},
      {.name = "DepthwiseConv2dNativeBackpropFilter",
       .operands = {"x", "dy"},
       .attrs = with_settings({kFilterSize.required()}),
       .formula = formula(depthwise_filter_gradient)},
      {.name = "Conv3DBackpropFilter",
       .operands = {"x", "dy"},
       .attrs = with_settings({kFilterSize.required(), groups}, "NCDHW"),
       .formula = formula(filter_gradient_3d)},
  };
}

}  // namespace gkfuse
