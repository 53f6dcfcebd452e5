// Positions in tensors, as functions of the loop axes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ir/type.h"

namespace gkfuse {

/// A set of loop axes, one bit each.
using AxisSet = uint64_t;
using TermId = uint32_t;

constexpr AxisSet axis_bit(size_t axis) { return AxisSet{1} << axis; }
constexpr bool has_axis(AxisSet set, size_t axis) { return (set & axis_bit(axis)) != 0; }
constexpr bool is_subset(AxisSet part, AxisSet whole) { return (part & ~whole) == 0; }

/// offset + sum of strides[a] * (position on axis a) + sum of stride * (an int64 term).
struct Index {
  /// A part that is not affine: an index read from a tensor, a quotient or a remainder.
  struct Lookup {
    TermId term;
    Extent stride;

    bool operator==(const Lookup&) const = default;
  };

  Extent offset;
  std::vector<Extent> strides;
  std::vector<Lookup> lookups;

  static Index zero(size_t axis_count) { return {0, std::vector<Extent>(axis_count), {}}; }

  /// The axes with a stride; those that the lookups depend on are not included.
  AxisSet axes() const;
  /// Adds `factor` times `other`.
  void add(const Index& other, const Extent& factor = 1);

  /// Whether it is provably in [0, limit) at every point of the loops.
  bool stays_below(const Extent& limit, const Shape& extents) const;
  /// The quotient and the remainder, if both are again indices, so that no division is left to do in the loops.
  std::optional<std::pair<Index, Index>> divide(const Extent& divisor, const Shape& extents) const;

  bool operator==(const Index&) const = default;
};

}  // namespace gkfuse
