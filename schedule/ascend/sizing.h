// The numbers of a nest at one launch, which follow from the dynamic extents and from the number of cores.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// The size of tile, at most `room`, that gives each core the same number of tasks if it can. The other axes have
/// `others` tiles together. Generated kernels have the same function.
int64_t shared_tile(int64_t extent, int64_t room, int64_t grain, int64_t others, int64_t cores);

/// A symbol without a number counts as a typical one.
int64_t number_for(const Extent& extent, const Bindings& symbols);

/// Whether it is at least 0 whenever each symbol is at least 1.
bool is_never_below_zero(const Extent& extent);

struct Sizing {
  Sizing(const Nest& nest, Bindings symbols, int64_t cores);

  int64_t number(const Extent& extent) const { return number_for(extent, symbols); }
  /// At a point, without the lookups.
  int64_t position(const Index& index, const Ints& point) const;
  int64_t points(AxisSet axes) const;
  /// How many tiles these axes are cut into.
  int64_t tile_count(AxisSet axes) const;

  Bindings symbols;
  int64_t cores;
  /// By axis.
  Ints extents;
  Ints tile;
  int64_t tasks;
};

}  // namespace gkfuse::ascend
