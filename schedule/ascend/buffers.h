// Gives each tile of a nest its size and its address on the chip.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// Which tiles share memory does not depend on their sizes, so that many sizes are cheap to try.
class BufferPlanner {
 public:
  explicit BufferPlanner(const Nest& nest);

  /// For the nest's present tile sizes. False if they do not fit.
  bool place_tiles(Nest& nest) const;

 private:
  /// By tile: the one whose memory it uses. Local tiles of one size share where they are never live together.
  std::vector<TileId> hosts_;
  /// By step: the tiles that pass from one pipe to another.
  std::vector<std::vector<TileId>> handed_over_;
};

}  // namespace gkfuse::ascend
