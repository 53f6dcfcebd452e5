// How the values of a reduction combine, tile by tile.
#pragma once

#include <vector>

#include "schedule/halide/scope.h"

namespace gkfuse {

/// A tile of each value that a reduction carries: of one, or of an extreme and of its place.
using Carried = std::vector<Expr>;

struct Combiner {
  Op op;
  /// By carried value.
  std::vector<DType> dtypes;

  static Combiner of(const LoopSpace& space, const Term& reduction);

  Scalar identity(size_t which) const;
  /// Makes the lanes past the end of a dynamic axis count for nothing.
  Carried masked(Scope& scope, Carried values, const Lanes& lanes) const;
  /// If no place in `b` lies before that in `a`, a tie needs no look at the places.
  Carried combined(Scope& scope, const Carried& a, const Carried& b, bool b_is_later = false) const;
  /// Combines the lanes along `axes`.
  Carried folded(Scope& scope, const Carried& values, const Lanes& lanes, AxisSet axes) const;
};

/// Whether the loops meet the places of a reduction in ascending order.
bool goes_in_order(const LoopSpace& space, const Term& reduction);

/// The operands of a reduction in the current tile, with the lanes of `axes`.
Carried carried_by(Scope& scope, const Term& reduction, AxisSet axes);

}  // namespace gkfuse
