// The innermost loops of a matrix product, which keep a few rows of the result in registers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schedule/halide/scope.h"

namespace gkfuse {

/// An element of a buffer.
struct Place {
  std::string buffer;
  Expr position;
};

/// Sums one run of K from zero, and adds that to the sums in memory.
struct RegisterTile {
  /// A loop along one axis of K.
  struct Loop {
    Expr length;
    /// Whatever `length` turns out to be, it is a multiple of this.
    int64_t multiple;
    Extent left_stride;
    Extent right_stride;
  };

  /// Of one register.
  Halide::Type vector;
  int vectors;
  /// From the outermost in.
  std::vector<Loop> loops;

  /// Where each row of the left operand starts. It gives an element for each step, or if depthwise one for each column.
  std::vector<Place> rows = {};
  bool is_depthwise = false;
  Place right = {};
  /// Defined if only so many of its columns may be read.
  Expr right_columns = {};
  /// How many elements ahead each step prefetches the right operand, unless it is 0.
  Extent right_lead = 0;
  Place sums = {};
  Extent sums_pitch = 0;
  /// Whether the sums start here, and do not go on from an earlier run of K.
  Expr is_first = {};
  /// Is called for each kUnrolledSteps of a long loop, to prefetch what later tiles will need.
  std::function<void(Scope&, const Expr& iteration)> look_ahead = {};

  static constexpr int64_t kUnrolledSteps = 4;

  void emit(Scope& scope) const;
};

void prefetch_near(Scope& scope, const Place& place, Halide::Type element, int count);

}  // namespace gkfuse
