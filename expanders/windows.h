// Sliding windows over the axes that follow the batch and the channels, which convolutions and pooling share.
#pragma once

#include "expanders/formula.h"

namespace gkfuse {

inline constexpr Attr<Ints> kKernelSize{"kernel_size", "ksize"};
inline constexpr Attr<Ints> kWindowStride{"stride", "strides"};
inline constexpr Attr<Ints> kWindowDilation{"dilation", "dilations"};
inline constexpr Attr<std::string> kPadMode{"pad_mode", "padding"};
inline constexpr Attr<Ints> kPadList{"pad_list"};
inline constexpr Attr<Ints> kPad{"pad"};

/// Each list has an entry for each axis of the image.
struct Window {
  Ints size;
  Ints stride;
  Ints dilation;
  Ints head = Ints(size.size());
  Ints tail = Ints(size.size());

  size_t rank() const { return size.size(); }
  int64_t reach(size_t axis) const { return (Extent(size[axis] - 1) * dilation[axis] + 1).value(); }
  bool is_padded() const { return head != Ints(rank()) || tail != Ints(rank()); }
  Shape taps() const { return {size.begin(), size.end()}; }
  /// How many windows fit along each axis of the image, whose shape is [N, C, ...].
  Shape positions(const Shape& image) const;

  /// By `mode`: valid, same, or pad, for which `list` has one number or else the two ends of each axis in turn.
  Window padded(const Shape& image, std::string_view mode, const Ints& list = {}) const;
};

/// The last `rank` entries of a list whose others are 1. A single entry serves all axes.
Ints per_axis(const Attributes& attrs, const Attr<Ints>& key, size_t rank);

Value with_padding(Value x, const Window& window, double filler = 0);
/// [N, C, image...] to [N, C, positions..., taps...].
Value unfold(Value x, const Window& window, double filler = 0);
/// The adjoint of `unfold`: adds each tap to the element that it came from.
Value fold(Value taps, const Window& window, const Shape& image);

/// From and to the operator's `format`.
Value channels_first(const Attributes& attrs, Value x);
Shape channels_first(const Attributes& attrs, Shape shape);
Value in_format(const Attributes& attrs, Value x);

}  // namespace gkfuse
