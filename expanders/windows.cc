#include "expanders/windows.h"

#include <algorithm>
#include <cctype>

#include "ir/limits.h"

namespace gkfuse {
namespace {

/// Far above any real window, and small enough that no product of two overflows.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

Ints along(size_t rank, size_t axis, int64_t number) {
  Ints list(rank);
  list[axis] = number;
  return list;
}

Value resized(Value x, size_t axis, int64_t head, int64_t length) {
  return pad_or_crop(x, along(x.rank(), axis, head), along(x.rank(), axis, length - head - x.shape()[axis].value()));
}

/// Sums the taps, which follow `axis`, into phases of `rows` elements that take their place.
///
/// Tap k of position p lands at p * stride + k * dilation. So the result falls into `stride` interleaved phases, and
/// each phase is a sum of whole taps, shifted. Nothing is scattered.
Value sum_into_phases(Value taps, const Window& window, size_t index, int64_t rows) {
  const size_t axis = index + 2;
  const int64_t stride = window.stride[index];
  const int64_t count = std::min(stride, window.reach(index));
  limit::kOperators.check(count);
  Values phases(count);
  Shape one_tap = taps.shape();
  one_tap[axis + 1] = 1;
  for (int64_t tap = 0; tap < window.size[index]; ++tap) {
    const int64_t offset = tap * window.dilation[index];
    const Value term = resized(crop(taps, along(taps.rank(), axis + 1, tap), one_tap), axis, offset / stride, rows);
    Value& phase = phases[offset % stride];
    phase = phase == Value() ? term : phase + term;
  }
  one_tap[axis] = rows;
  std::ranges::replace(phases, Value(), filled(taps.builder(), Scalar::of(taps.dtype(), 0), one_tap));
  return concat(phases, static_cast<int64_t>(axis) + 1);
}

/// Undoes the window along one axis of the image, whose taps are the last axis.
Value fold_axis(Value taps, const Window& window, size_t index, int64_t length) {
  const size_t axis = index + 2;
  const int64_t stride = window.stride[index];
  Shape shape = taps.shape();
  shape.pop_back();
  const int64_t rows = shape[axis].value() + (window.reach(index) - 1) / stride;
  Ints perm = axis_range(0, shape.size());
  perm.insert(perm.begin() + static_cast<ptrdiff_t>(axis) + 1, std::ssize(shape));
  taps = transpose(taps, perm);

  const bool overlaps = window.size[index] > stride || window.dilation[index] > 1;
  const Value interleaved = overlaps ? sum_into_phases(taps, window, index, rows) : taps;
  shape[axis] = Extent(rows) * stride;
  const Value whole = reshape(resized(interleaved, axis + 1, 0, stride), shape);
  return resized(resized(whole, axis, 0, window.head[index] + length), axis, -window.head[index], length);
}

}  // namespace

Shape Window::positions(const Shape& image) const {
  Shape counts;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const Extent room = image[axis + 2] + head[axis] + tail[axis] - reach(axis);
    if (room.is_negative_number())
      throw BadInput("a window that spans {} does not fit axis {} of the image {}", reach(axis), axis + 2,
                     to_string(image));
    counts.push_back(ceil_div(positive_part(room + 1), stride[axis]));
  }
  return counts;
}

Window Window::padded(const Shape& image, std::string_view mode, const Ints& list) const {
  if (image.size() != rank() + 2)
    throw BadInput("expected an image of rank {}, found {}", rank() + 2, to_string(image));
  if (std::ranges::min(size) < 1) throw BadInput("the window {} is empty", to_string(taps()));
  const auto is_padding = [](int64_t number) { return number >= 0 && number <= kLargestSetting; };
  if (mode == "pad" && ((list.size() != 1 && list.size() != 2 * rank()) || !std::ranges::all_of(list, is_padding))) {
    throw BadInput("expected {} paddings that are not negative, found [{}]", 2 * rank(), fmt::join(list, ","));
  }
  if (mode != "pad" && list != Ints(list.size())) throw BadInput("a padding needs the pad_mode pad, found '{}'", mode);
  Window result = *this;
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (mode == "pad") {
      result.head[axis] = list[2 * axis % list.size()];
      result.tail[axis] = list[(2 * axis + 1) % list.size()];
    } else if (mode == "same") {
      const int64_t length = stride[axis] == 1 ? 1 : image[axis + 2].value();  // With a stride of 1, any will do.
      const int64_t total = std::max<int64_t>(0, round_up(length, stride[axis]) - stride[axis] + reach(axis) - length);
      result.head[axis] = total / 2;
      result.tail[axis] = total - total / 2;
    }
  }
  return result;
}

Ints per_axis(const Attributes& attrs, const Attr<Ints>& key, size_t rank) {
  const Ints list = attrs[key].size() == 1 ? Ints(rank, attrs[key][0]) : attrs[key];
  const auto first = list.end() - static_cast<ptrdiff_t>(std::min(rank, list.size()));
  const auto is_setting = [](int64_t number) { return number >= 1 && number <= kLargestSetting; };
  if (list.size() < rank || !std::ranges::all_of(list, is_setting) ||
      std::count(list.begin(), first, 1) != first - list.begin()) {
    throw BadInput("expected '{}' to end in {} positive numbers with only ones before them, found [{}]", key.name, rank,
                   fmt::join(list, ","));
  }
  return {first, list.end()};
}

Value with_padding(Value x, const Window& window, double filler) {
  Ints head = window.head;
  Ints tail = window.tail;
  for (Ints* ends : {&head, &tail}) ends->insert(ends->begin(), 2, 0);
  return pad(x, head, tail, filler);
}

Value unfold(Value x, const Window& window, double filler) {
  x = with_padding(x, window, filler);
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    x = x.builder().emit(Op::kWindow, {x},
                         {attr::kAxis(static_cast<int64_t>(axis) + 2), attr::kSize(window.size[axis]),
                          attr::kStride(window.stride[axis]), attr::kDilation(window.dilation[axis])});
  }
  return x;
}

Value fold(Value taps, const Window& window, const Shape& image) {
  for (size_t axis = window.rank(); axis-- > 0;) taps = fold_axis(taps, window, axis, image[axis + 2].value());
  return taps;
}

Value channels_first(const Attributes& attrs, Value x) {
  if (!has_channels_last(attrs) || x.rank() < 3) return x;
  Ints perm = axis_range(0, x.rank());
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return transpose(x, perm);
}

Shape channels_first(const Attributes& attrs, Shape shape) {
  if (has_channels_last(attrs) && shape.size() >= 3) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

Value in_format(const Attributes& attrs, Value x) {
  if (!has_channels_last(attrs)) return x;
  Ints perm = axis_range(0, x.rank());
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return transpose(x, perm);
}

}  // namespace gkfuse
