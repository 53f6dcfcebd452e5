// Resizing the last two axes of an image, and its gradients. Places are worked out in float32, as MindSpore does.
#include <algorithm>
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<Ints> kSize{"size"};
constexpr Attr<bool> kAlignsCorners{"align_corners"};
constexpr Attr<bool> kHasHalfPixels{"half_pixel_centers"};
/// Each axis needs a table of its length.
constexpr int64_t kLongestAxis = 1 << 20;

/// For each place along an axis of the result, the one or two places of the image that it is made of.
class Samples {
 public:
  Samples(const Attributes& attrs, int64_t from, int64_t to, bool is_linear) : from_(from), is_linear_(is_linear) {
    if (std::min(from, to) < 1 || to > kLongestAxis) throw BadInput("cannot resize an axis of {} to {}", from, to);
    const bool aligns = attrs[kAlignsCorners];
    const float scale = aligns && to > 1 ? static_cast<float>(from - 1) / static_cast<float>(to - 1)
                                         : static_cast<float>(from) / static_cast<float>(to);
    const float half = attrs[kHasHalfPixels] ? 0.5F : 0;
    const auto inside = [&](float place) { return std::clamp<double>(place, 0, static_cast<double>(from - 1)); };
    for (int64_t i = 0; i < to; ++i) {
      const float place = (static_cast<float>(i) + half) * scale - (is_linear ? half : 0);
      lower_.push_back(inside(aligns && !is_linear ? std::round(place) : std::floor(place)));
      upper_.push_back(inside(std::ceil(place)));
      share_.push_back(place - std::floor(place));
    }
  }

  Value read(Value x, size_t axis) const {
    if (const std::optional<int64_t> copies = repeats()) {
      return reshape(broadcast_to(reshape(x, split(x, axis, 1)), split(x, axis, *copies)),
                     resized(x, axis, std::ssize(lower_)));
    }
    const auto at = [&](const std::vector<double>& places) {
      return x.builder().emit(Op::kGather, {x, table(x, places, DType::kInt32)},
                              {attr::kAxis(static_cast<int64_t>(axis))});
    };
    const Value lower = at(lower_);
    return is_linear_ ? lower + (at(upper_) - lower) * shares(x, axis) : lower;
  }

  /// The adjoint of `read`.
  Value spread(Value dy, size_t axis) const {
    if (const std::optional<int64_t> copies = repeats())
      return reshape(sum(reshape(dy, split(dy, axis, *copies)), {static_cast<int64_t>(axis) + 1}),
                     resized(dy, axis, from_));
    Ints swap = axis_range(0, dy.rank());
    std::swap(swap[0], swap[axis]);
    const auto onto = [&](const std::vector<double>& places, Value part) {
      const Values operands = {transpose(part, swap), table(dy, places, DType::kInt32)};
      return transpose(dy.builder().emit(Op::kSegmentSum, operands, {attr::kNumSegments(from_)}), swap);
    };
    if (!is_linear_) return onto(lower_, dy);
    return onto(lower_, dy * (1 - shares(dy, axis))) + onto(upper_, dy * shares(dy, axis));
  }

 private:
  /// How often each element is repeated, if that is all that happens.
  std::optional<int64_t> repeats() const {
    const int64_t copies = std::ssize(lower_) / from_;
    if (is_linear_ || copies * from_ != std::ssize(lower_)) return std::nullopt;
    for (int64_t i = 0; i < std::ssize(lower_); ++i) {
      if (static_cast<int64_t>(lower_[i]) != i / copies) return std::nullopt;
    }
    return copies;
  }

  Shape split(Value x, size_t axis, int64_t copies) const {
    Shape shape = resized(x, axis, from_);
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, copies);
    return shape;
  }

  static Value table(Value beside, const std::vector<double>& numbers, DType dtype) {
    Tensor tensor(dtype, {std::ssize(numbers)});
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::of(dtype, numbers[i]));
    return beside.builder().constant(tensor);
  }

  Value shares(Value x, size_t axis) const {
    return reshape(table(x, share_, x.dtype()), joined({{std::ssize(share_)}, Shape(x.rank() - axis - 1, 1)}));
  }

  int64_t from_;
  bool is_linear_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  std::vector<double> share_;
};

const Ints& size_of(const Attributes& attrs, Value x) {
  require_rank(x, 4, "the image");
  if (attrs[kSize].size() != 2) throw BadInput("expected 'size' to be a height and a width");
  return attrs[kSize];
}

template <bool kIsLinear>
Value resize(const Attributes& attrs, Value x) {
  const Ints& size = size_of(attrs, x);
  if (kIsLinear && !is_float(x.dtype())) throw BadInput("expected an image of floats, found {}", to_string(x.type()));
  for (const size_t axis : {3, 2}) x = Samples(attrs, x.shape()[axis].value(), size[axis - 2], kIsLinear).read(x, axis);
  return x;
}

Value unresize(const Attributes& attrs, Value dy, const Ints& size, bool is_linear) {
  for (const size_t axis : {2, 3})
    dy = Samples(attrs, size[axis - 2], dy.shape()[axis].value(), is_linear).spread(dy, axis);
  return dy;
}

Value nearest_grad(const Attributes& attrs, Value dy) {
  return unresize(attrs, dy, size_of(attrs, dy), /*is_linear=*/false);
}

Value bilinear_grad(const Attributes& attrs, Value dy, Value x) {
  require_rank(dy, 4, "dy");
  require_rank(x, 4, "x");
  require_shape(dy, {x.shape()[0], x.shape()[1], dy.shape()[2], dy.shape()[3]}, "dy");
  return unresize(attrs, dy, static_shape({x.shape()[2], x.shape()[3]}), /*is_linear=*/true);
}

}  // namespace

std::vector<OpDef> resize_ops() {
  const std::vector<AttrDef> sized = {kSize.required(), kAlignsCorners.or_else(false), kHasHalfPixels.or_else(false)};
  return {
      {.name = "ResizeNearestNeighborV2",
       .aliases = {"ResizeNearestNeighbor"},
       .operands = {"x"},
       .attrs = sized,
       .formula = formula(resize<false>),
       .widens = false},
      {.name = "ResizeNearestNeighborV2Grad",
       .aliases = {"ResizeNearestNeighborGrad"},
       .operands = {"dy"},
       .attrs = sized,
       .formula = formula(nearest_grad),
       .note = "`size` is the image's."},
      {.name = "ResizeBilinearV2", .operands = {"x"}, .attrs = sized, .formula = formula(resize<true>)},
      {.name = "ResizeBilinearGrad",
       .operands = {"dy", "x"},
       .attrs = {sized[1], sized[2]},
       .formula = formula(bilinear_grad)},
  };
}

}  // namespace gkfuse
