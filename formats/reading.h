// What importers share: how they settle the shapes that a file leaves open.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dialects/imperative/body.h"
#include "ir/errors.h"
#include "ir/type.h"

namespace gkfuse {

/// The one extent of a shape whose rank is unknown.
constexpr int64_t kUnknownRank = -2;

/// What the data says of the inputs, where a file leaves that open.
struct InputHints {
  /// A shape for each input, or none. Its extents stand in for those that the file leaves at -1.
  std::vector<Ints> known = {};
  /// The shape of an input whose rank the file does not give.
  std::function<Ints(const std::string& name, DType dtype)> shape_of = {};
  /// Where a model's operators are to mean what they mean in MindSpore.
  Device device = Device::kCpu;

  Ints settle(size_t input, const std::string& name, DType dtype, Ints shape) const {
    if (shape == Ints{kUnknownRank}) {
      if (!shape_of) throw Unsupported("the rank of the input '{}' is unknown; give data with --inputs", name);
      return shape_of(name, dtype);
    }
    for (size_t axis = 0; input < known.size() && known[input].size() == shape.size() && axis < shape.size(); ++axis) {
      if (shape[axis] == -1) shape[axis] = known[input][axis];
    }
    return shape;
  }
};

}  // namespace gkfuse
