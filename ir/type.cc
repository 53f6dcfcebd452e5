#include "ir/type.h"

#include "ir/errors.h"

namespace gkfuse {
namespace {

Extent tile_count(const Extent& extent) {
  const std::optional<Extent> exact = extent.divided_by(kFractalTile);
  return exact ? *exact : ceil_div(extent.value(), kFractalTile);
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
      throw BadInput("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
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

std::string_view to_string(Layout layout) { return layout == Layout::kFractalNZ ? "FRACTAL_NZ" : "DefaultFormat"; }

Layout parse_layout(std::string_view name) {
  for (const Layout layout : {Layout::kRowMajor, Layout::kFractalNZ}) {
    if (to_string(layout) == name) return layout;
  }
  throw Unsupported("the layout {} is not supported", name);
}

Shape TensorType::stored_shape() const {
  if (layout == Layout::kRowMajor) return shape;
  if (shape.size() < 2) throw BadInput("FRACTAL_NZ needs a matrix, found shape {}", to_string(shape));
  Shape stored(shape.begin(), shape.end() - 2);
  stored.insert(stored.end(), {tile_count(shape.back()), tile_count(shape.end()[-2]), kFractalTile, kFractalTile});
  return stored;
}

Extent TensorType::stored_count() const {
  return layout == Layout::kRowMajor ? element_count(shape) : element_count(stored_shape());
}

std::string to_string(const TensorType& type) {
  return fmt::format("{}{}{}", to_string(type.dtype), to_string(type.shape),
                     type.layout == Layout::kRowMajor ? "" : fmt::format(" {}", to_string(type.layout)));
}

}  // namespace gkfuse
