// What a nest keeps in the memory that each thread has to itself.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// A row-major matrix whose rows and columns are each a set of axes.
struct Packed {
  size_t piece;
  AxisSet rows;
  AxisSet columns;
  int64_t pitch;
};

/// A matmul's register tile, and one block of each operand and of the product.
struct Packing {
  int tile_rows;
  int tile_columns;
  int64_t block_k;
  Packed left;
  Packed right;
  Packed sums;
};

/// The type of a scan's running results.
inline DType running_type(DType scanned) { return is_float(scanned) ? DType::kFloat64 : scanned; }

Packing packing_of(const LoopNest& matmul);

/// The piece in which a matmul that keeps its right operand notes whether all of that is finite.
constexpr size_t kFinitenessPiece = 3;

/// A matmul's three matrices and that note, a scan's running results, or else the kept terms in the order of their
/// sweeps. Each piece starts on a cache line, so the result has where each one does, in bytes, and then where the last
/// one ends.
std::vector<Extent> scratch_offsets(const LoopNest& nest);

}  // namespace gkfuse
