// Which loops run innermost, and how many points of each axis one vector holds.
#pragma once

#include <vector>

#include "fusion/kernel/loop_space.h"
#include "schedule/cpu/machine.h"

namespace gkfuse {

/// Stands for a dynamic extent wherever a schedule must suit any value of it.
constexpr int64_t kEndless = int64_t{1} << 40;

inline int64_t at_most(const Extent& extent) { return extent.is_static() ? extent.value() : kEndless; }

/// The axes of `order` that are in `axes`.
std::vector<size_t> only(AxisSet axes, std::vector<size_t> order);

/// The points that a box of `sizes`, which is by axis, has along these axes.
int64_t points_in(const Ints& sizes, AxisSet axes);

/// A load or a store, as far as tiling cares.
struct Access {
  const Index* index;
  /// The bytes of memory that it touches.
  int64_t bytes;
};

/// A tile may span several axes. That is how short rows fill a vector, and how a transpose reads and writes whole ones.
struct Tiling {
  /// The axes that it covers, from the outermost in.
  std::vector<size_t> order;
  /// By axis.
  Ints tile;
  /// The two axes of a transpose, along which different tensors are contiguous.
  AxisSet transposed = 0;

  int64_t lanes(AxisSet axes) const;
};

/// The loads among `terms`, and the stores.
std::vector<Access> accesses_of(const LoopSpace& space, const std::vector<bool>& terms,
                                const std::vector<Store>& stores);

/// Follows the memory order of the heaviest access, with about `points` to a tile.
Tiling choose_tiling(const LoopSpace& space, AxisSet axes, const std::vector<Access>& accesses, const Machine& machine,
                     int points);

/// The size of block, a multiple of `tile` or the whole extent, that is nearest `wanted` and divides the axis evenly.
int64_t even_block(int64_t extent, int64_t wanted, int64_t tile);

}  // namespace gkfuse
