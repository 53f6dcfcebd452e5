// One launch on the NPU, as plain data: its instructions, and the schedule that they run under.
//
//     for each task:                        one tile of every axis that is not swept; the cores take turns
//       for each sweep:
//         a step that starts its results
//         for each tile of the swept axes:  a step
//       a last step
//
// A step loads, computes and stores, in that order. Only the results of reductions pass from one step to another.
#pragma once

#include <string>

#include "schedule/ascend/instruction.h"

namespace gkfuse::ascend {

using Step = std::vector<Instruction>;

struct Nest {
  Ints extents;
  std::vector<Buffer> buffers;
  std::vector<Tile> tiles = {};
  /// Two for each sweep, and the last.
  std::vector<Step> steps = {};
  bool is_cube = false;

  /// The schedule: the axes from the outermost loop in, and by axis the size of a tile.
  std::vector<Axis> order = {};
  Ints tile = Ints(extents.size(), 1);
  AxisSet swept = 0;

  size_t sweep_count() const { return steps.size() / 2; }
  int64_t cores() const { return is_cube ? kCubeCores : kVectorCores; }
  /// How many tiles these axes are cut into.
  int64_t tile_count(AxisSet axes) const {
    int64_t count = 1;
    for (const Axis axis : order) count *= has_axis(axes, axis) ? ceil_div(extents[axis], tile[axis]) : 1;
    return count;
  }
  int64_t task_count() const { return tile_count(~swept); }

  TileId add(const Tile& added) {
    tiles.push_back(added);
    return tiles.size() - 1;
  }
};

}  // namespace gkfuse::ascend
