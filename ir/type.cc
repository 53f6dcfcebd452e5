#include "ir/type.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ir/blocking.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

constexpr std::array<std::string_view, 7> kLayoutNames = {"DefaultFormat", "FRACTAL_NZ",   "NC1HWC0",  "NDC1HWC0",
                                                          "FRACTAL_Z",     "FRACTAL_Z_3D", "C1HWNCoC0"};

/// Two extents whose equality makes `count` a multiple of `divisor`: where it can, one of the symbols of `count`, and a
/// multiple of a new symbol.
std::pair<Extent, Extent> divisible_by(const Extent& count, const Extent& divisor) {
  if (divisor == 0 || count.is_static()) return {0, 0};
  if (count.polynomial().size() == 1 && divisor.polynomial().size() == 1) {
    const auto [factors, coefficient] = *count.polynomial().begin();
    Extent missing = *divisor.divided_by(std::gcd(coefficient, divisor.polynomial().begin()->second));
    std::optional<std::string> spare;
    for (const Extent::Factor& factor : factors) {
      const std::optional<Extent> rest = missing.divided_by(Extent(factor));
      if (!rest && !factor.operand && !spare) spare = factor.name;
      missing = rest.value_or(missing);
    }
    if (spare)
      return {Extent::symbol(*spare), missing * Extent::symbol(fmt::format("${}/{}", *spare, to_string(missing)))};
  }
  return {count, divisor * Extent::symbol(fmt::format("$({})/{}", to_string(count), to_string(divisor)))};
}

}  // namespace

Extent element_count(const Shape& shape) {
  Extent count = 1;
  for (const Extent& extent : shape) count = count * extent;
  return count;
}

Ints static_shape(const Shape& shape) {
  Ints numbers;
  for (const Extent& extent : shape) numbers.push_back(extent.value());
  return numbers;
}

Shape substitute(Shape shape, const Bindings& bindings) {
  for (Extent& extent : shape) extent = extent.substitute(bindings);
  return shape;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Extent& extent = result[result.size() - shorter.size() + i];
    if (extent == 1) {
      extent = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != extent) {
      throw UnequalShapes({extent}, {shorter[i]}, "shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Shape resolve_reshape(Shape asked, const Shape& operand) {
  if (std::ranges::count(asked, Extent(-1)) != 1) return asked;
  // A sum divides only itself, so the dynamic extents that both have are set aside first.
  Shape given = operand;
  Extent others = -1;
  for (const Extent& extent : asked) {
    const auto same = extent.is_static() ? given.end() : std::ranges::find(given, extent);
    same == given.end() ? others = others* extent : * same = 1;
  }
  const std::optional<Extent> rest = others == 0 ? std::nullopt : element_count(given).divided_by(others);
  if (!rest) {
    const auto [extent, multiple] = divisible_by(element_count(given), others);
    throw UnequalShapes({extent}, {multiple}, "{} does not divide into the shape {}", to_string(operand),
                        to_string(asked));
  }
  *std::ranges::find(asked, Extent(-1)) = *rest;
  return asked;
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) throw BadInput("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const Extent& extent : shape) extents.push_back(to_string(extent));
  return fmt::format("[{}]", fmt::join(extents, ","));
}

std::string_view to_string(Layout layout) { return kLayoutNames[static_cast<size_t>(layout)]; }

std::optional<Layout> find_layout(std::string_view name) {
  const auto* found = std::ranges::find(kLayoutNames, name);
  return found == kLayoutNames.end() ? std::nullopt : std::optional(static_cast<Layout>(found - kLayoutNames.begin()));
}

Layout parse_layout(std::string_view name) {
  if (const std::optional<Layout> layout = find_layout(name)) return *layout;
  throw Unsupported("the layout {} is not supported", name);
}

Shape TensorType::stored_shape() const { return layout == Layout::kRowMajor ? shape : Blocking(*this).stored(shape); }

Extent TensorType::stored_count() const {
  return layout == Layout::kRowMajor ? element_count(shape) : element_count(stored_shape());
}

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}{}", to_string(type.dtype), to_string(type.shape),
                     type.layout == Layout::kRowMajor ? "" : fmt::format(" {}", to_string(type.layout)));
}

}  // namespace gkfuse
