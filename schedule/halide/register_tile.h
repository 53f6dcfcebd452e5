// The innermost loops of a matrix product, which keep a few rows of the result in registers.
#pragma once

#include <string>

#include "schedule/cpu/scratch.h"
#include "schedule/halide/scope.h"

namespace gkfuse {

/// Where a block of a matrix lies. It may be read or written up to whole register tiles.
struct Matrix {
  std::string buffer;
  Expr origin;
  Extent row_stride;
  /// For a matrix that is read in vectors, this holds only between the first columns of panels.
  Extent column_stride = 1;

  Expr at(const Expr& row, const Expr& column) const {
    return origin + row * position(row_stride) + column * position(column_stride);
  }
};

struct BlockProduct {
  Halide::Type element;
  Matrix left;
  Matrix right;
  Matrix sums;
  /// The length of this block of K, and of all of it. Every block but the last is whole vectors.
  Expr k;
  Extent whole_k;
  /// Whether the sums start here, and do not go on from an earlier block of K.
  Expr is_first;
};

/// Sums one block of K from zero, so that rounding errors do not grow with the whole of K.
void emit_register_tile(Scope& scope, const BlockProduct& product, const Packing& packing, const Expr& row,
                        const Expr& column);

}  // namespace gkfuse
