// Pooling to a given size. Along an axis of n that becomes m, window i reaches from floor(i n / m) to
// ceil((i + 1) n / m). Where m divides n that is a reshape. Otherwise the windows differ in length and overlap, and a
// table lists their elements.
#include <algorithm>
#include <cmath>

#include "expanders/composites.h"
#include "expanders/windows.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kOutputSize{"output_size"};
/// Each uneven axis needs a table of its length.
constexpr int64_t kLongestAxis = 1 << 20;

using Lists = std::vector<Ints>;

/// By window: its places along the axis.
Lists uneven_windows(int64_t length, int64_t count) {
  if (length < 1 || std::max(length, count) > kLongestAxis)
    throw BadInput("cannot pool an axis of {} to {}", length, count);
  Lists windows;
  for (int64_t i = 0; i < count; ++i)
    windows.push_back(axis_range(i * length / count, ((i + 1) * length + count - 1) / count));
  return windows;
}

/// By place along the axis: the windows that hold it.
Lists holders_of(const Lists& windows) {
  Lists holders(windows.back().back() + 1);
  for (int64_t i = 0; i < std::ssize(windows); ++i) {
    for (const int64_t place : windows[i]) holders[place].push_back(i);
  }
  return holders;
}

/// What makes a short list as long as the others.
enum class Filler : uint8_t { kZero, kLastElement };

/// Puts two axes in the place of one: that of the lists, and that of each list's elements.
Value listed(Value x, size_t axis, const Lists& lists, Filler filler) {
  const int64_t longest = std::ssize(std::ranges::max(lists, {}, &Ints::size));
  Tensor table(DType::kInt32, {std::ssize(lists), longest});
  for (int64_t i = 0; i < table.size(); ++i) {
    const Ints& list = lists[i / longest];
    const int64_t past_the_end = filler == Filler::kZero ? -1 : list.back();
    table.set(i, Scalar::of(DType::kInt32, i % longest < std::ssize(list) ? list[i % longest] : past_the_end));
  }
  return x.builder().emit(Op::kGather, {x, x.builder().constant(table)}, {attr::kAxis(static_cast<int64_t>(axis))});
}

Shape with_axis_split(Value x, size_t axis, const Extent& count, const Extent& length) {
  Shape shape = resized(x, axis, count);
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, length);
  return shape;
}

/// Puts two axes in the place of one: that of the windows, and that of each window's elements, some of which may
/// repeat.
Value windows_along(Value x, size_t axis, int64_t count) {
  const Extent length = x.shape()[axis];
  if (const std::optional<Extent> each = length.divided_by(count))
    return reshape(x, with_axis_split(x, axis, count, *each));
  return listed(x, axis, uneven_windows(length.value(), count), Filler::kLastElement);
}

/// Along the axis, the sum of each list's elements.
Value sums_of(Value x, size_t axis, const Lists& lists) {
  return reshape(sum(listed(x, axis, lists, Filler::kZero), {static_cast<int64_t>(axis) + 1}),
                 resized(x, axis, std::ssize(lists)));
}

/// The windows' lengths, to broadcast against a tensor that has the windows along `axis`.
Value window_lengths(Value pooled, size_t axis, const Extent& length) {
  const int64_t count = pooled.shape()[axis].value();
  if (const std::optional<Extent> each = length.divided_by(count)) return count_like(pooled, *each);
  const Lists windows = uneven_windows(length.value(), count);
  Tensor lengths(pooled.dtype(), {count});
  for (int64_t i = 0; i < count; ++i) lengths.set(i, Scalar::of(pooled.dtype(), std::ssize(windows[i])));
  return reshape(pooled.builder().constant(lengths), joined({{count}, Shape(pooled.rank() - axis - 1, 1)}));
}

/// Divides by the number of elements in each window of the last `rank` axes.
Value per_element(Value pooled, const Shape& image, size_t rank) {
  Value count = count_like(pooled, 1);
  for (size_t axis = image.size() - rank; axis < image.size(); ++axis)
    count = count * window_lengths(pooled, axis, image[axis]);
  return pooled / count;
}

void require_channels(Value x, size_t rank) {
  if (x.rank() != rank + 1 && x.rank() != rank + 2)
    throw BadInput("expected channels of rank {}, found shape {}", rank, to_string(x.shape()));
}

/// A size of -1 keeps the image's.
Ints output_size(const Attributes& attrs, Value x, size_t rank) {
  require_channels(x, rank);
  Ints asked = attrs[kOutputSize];
  for (size_t i = 0; i < rank && asked.size() == rank; ++i) {
    if (asked[i] == -1) asked[i] = x.shape()[x.rank() - rank + i].value();
  }
  return per_axis({kOutputSize(asked)}, kOutputSize, rank);
}

/// The last axes of an image as pairs of a window and an element in it.
struct Windows {
  Value elements;
  /// The axes of the elements.
  Ints inner = {};
  Shape pooled;

  Windows(Value x, const Ints& size) : elements(x), pooled(x.shape()) {
    const size_t first = x.rank() - size.size();
    for (size_t i = 0; i < size.size(); ++i) {
      elements = windows_along(elements, first + 2 * i, size[i]);
      inner.push_back(static_cast<int64_t>(first + 2 * i + 1));
      pooled[first + i] = size[i];
    }
  }
};

template <size_t kRank>
Value average_pool(const Attributes& attrs, Value x) {
  const Ints size = output_size(attrs, x, kRank);
  const Shape image = x.shape();
  // One uneven axis after the other, so that the last, whose elements are gathered one by one, has the fewest left.
  for (size_t i = 0; i < kRank; ++i) {
    const size_t axis = image.size() - kRank + i;
    if (!image[axis].divided_by(size[i])) x = sums_of(x, axis, uneven_windows(image[axis].value(), size[i]));
  }
  const Windows windows(x, size);
  return per_element(reshape(sum(windows.elements, windows.inner), windows.pooled), image, kRank);
}

/// Each place along the axis gets the sum over the windows that hold it.
Value spread_along(Value shares, size_t axis, const Extent& length) {
  const int64_t count = shares.shape()[axis].value();
  const std::optional<Extent> each = length.divided_by(count);
  if (!each) return sums_of(shares, axis, holders_of(uneven_windows(length.value(), count)));
  const Value column = reshape(shares, with_axis_split(shares, axis, count, 1));
  return reshape(broadcast_to(column, with_axis_split(shares, axis, count, *each)), resized(shares, axis, length));
}

template <size_t kRank>
Value average_pool_gradient(const Attributes& attrs, Value dy) {
  require_channels(dy, kRank);
  const Shape& image = attrs[attr::kShape];
  require_rank(dy, image.size(), "dy");
  const Shape pooled = dy.shape();
  if (std::count(pooled.end() - kRank, pooled.end(), Extent(0)) != 0) throw BadInput("'dy' has no windows");
  require_shape(dy, joined({{image.begin(), image.end() - kRank}, {pooled.end() - kRank, pooled.end()}}), "dy");
  Value dx = per_element(dy, image, kRank);
  for (size_t axis = image.size(); axis-- > image.size() - kRank;) dx = spread_along(dx, axis, image[axis]);
  return dx;
}

Values max_pool(const Attributes& attrs, Value x) {
  const Ints size = output_size(attrs, x, 2);
  const Shape shape = x.shape();
  const Shape channel(shape.end() - 2, shape.end());
  if (element_count(channel) == 0) throw BadInput("the image {} is empty", to_string(shape));
  const Windows windows(x, size);
  const Windows places(reshape(places_along(x.builder(), {element_count(channel)}, 0), channel), size);
  const Value first = first_place(is_greatest(windows.elements, windows.inner), places.elements, windows.inner);
  return {reshape(reduce(Op::kReduceMax, windows.elements, windows.inner), windows.pooled),
          cast(reshape(first, windows.pooled), DType::kInt64)};
}

}  // namespace

std::vector<OpDef> adaptive_pooling_ops() {
  return {
      {.name = "AdaptiveAvgPool2D",
       .aliases = {"AdaptiveAvgPool2DExt"},
       .operands = {"x"},
       .attrs = {kOutputSize.required()},
       .formula = formula(average_pool<2>)},
      {.name = "AdaptiveAvgPool3D",
       .operands = {"x"},
       .attrs = {kOutputSize.required()},
       .formula = formula(average_pool<3>)},
      {.name = "AdaptiveAvgPool2DGrad",
       .operands = {"dy"},
       .attrs = {attr::kShape.required()},
       .formula = formula(average_pool_gradient<2>)},
      {.name = "AdaptiveAvgPool3DGrad",
       .operands = {"dy"},
       .attrs = {attr::kShape.required()},
       .formula = formula(average_pool_gradient<3>)},
      {.name = "AdaptiveMaxPool2D",
       .operands = {"x"},
       .attrs = {kOutputSize.required()},
       .formula = formula(max_pool),
       .widens = false,
       .note = "The second result is the place of the first maximum within its channel."},
  };
}

}  // namespace gkfuse
