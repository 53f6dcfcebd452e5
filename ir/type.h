// Shapes, layouts and tensor types.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "ir/errors.h"
#include "ir/extent.h"

namespace gkfuse {

using Shape = std::vector<Extent>;
using Ints = std::vector<int64_t>;

/// A rule needs two shapes to be equal. Where they hold symbols, that says how those must be tied.
class UnequalShapes : public BadInput {
 public:
  template <typename... Args>
  UnequalShapes(Shape first, Shape second, fmt::format_string<Args...> format, Args&&... args)
      : BadInput(format, std::forward<Args>(args)...), first(std::move(first)), second(std::move(second)) {}

  Shape first;
  Shape second;
};

Extent element_count(const Shape& shape);
/// Throws Unsupported for a symbolic shape.
Ints static_shape(const Shape& shape);
Shape substitute(Shape shape, const Bindings& bindings);
/// The common shape under numpy's rules.
Shape broadcast(const Shape& a, const Shape& b);
/// The shape that a reshape of `operand` asks for, in which one -1 stands for all that the others leave.
Shape resolve_reshape(Shape asked, const Shape& operand);
/// Turns an axis that may count from the end into one in [0, rank).
size_t normalize_axis(int64_t axis, size_t rank);
std::string to_string(const Shape& shape);

/// All but the first are blocked; ir/blocking.h says how they store a tensor.
enum class Layout : uint8_t { kRowMajor, kFractalNZ, kNC1HWC0, kNDC1HWC0, kFractalZ, kFractalZ3D, kC1HWNCoC0 };

constexpr int64_t kFractalTile = 16;

std::string_view to_string(Layout layout);
std::optional<Layout> find_layout(std::string_view name);
/// Throws Unsupported.
Layout parse_layout(std::string_view name);

struct TensorType {
  DType dtype = DType::kFloat32;
  /// The logical shape, on which operators are defined.
  Shape shape;
  Layout layout = Layout::kRowMajor;

  /// The shape of the dense row-major array in memory, padding included.
  Shape stored_shape() const;
  Extent stored_count() const;
  Extent bytes() const { return stored_count() * byte_size(dtype); }

  bool operator==(const TensorType&) const = default;
};

std::string to_string(const TensorType& type);

}  // namespace gkfuse
