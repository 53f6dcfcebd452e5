// The loops that move one block between tensors and a matrix in scratch memory, and compute terms on the way.
#pragma once

#include <functional>
#include <vector>

#include "fusion/kernel/overlaps.h"
#include "schedule/halide/access.h"

namespace gkfuse {

struct BlockCopy {
  /// Its stores are those that the loops make.
  LoopSpace space;
  /// By term: whether the loops compute it.
  std::vector<bool> terms;
  AxisSet axes;
  Address matrix;
  Block block;
  /// By axis: what a tile must divide, because blocks begin at its multiples. It is 0 for an axis that is whole.
  Ints grain;

  /// Makes one axis of the two, so that the loops meet each position once.
  void fold(const Overlap& overlap);
  Tiling tiles(const Machine& machine) const;
  /// Runs `body` on each tile. Axes may have been folded by then, so it must look at the members anew.
  void emit(Scope& scope, const Scope::Body& body);

 private:
  bool merge_two_axes(int lanes);
  void prefetch_later_rows(Scope& tile, const Tiling& tiling) const;
};

}  // namespace gkfuse
