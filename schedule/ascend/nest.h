// One loop nest on the NPU, as plain data: its instructions, and the schedule that they run under.
//
//     for each task:                        one tile of every axis that is not swept; the cores take turns
//       for each sweep:
//         a step that starts its results
//         for each tile of the swept axes:  a step
//       a last step
//
// A step loads, computes and stores, in that order. Only the results of reductions pass from one step to another.
#pragma once

#include <algorithm>
#include <set>

#include "schedule/ascend/instruction.h"

namespace gkfuse::ascend {

using Step = std::vector<Instruction>;

/// An axis whose tiles shrink at the launch, to a multiple of `grain`, until the last round keeps all cores busy.
struct SharedAxis {
  Axis axis;
  int64_t grain;
};

struct Nest {
  Shape extents;
  std::vector<Buffer> buffers;
  /// Those of the loop space, for the scalar unit.
  std::vector<Term> terms = {};
  std::vector<Tile> tiles = {};
  /// Two for each sweep, and the last.
  std::vector<Step> steps = {};
  bool is_cube = false;
  /// On a cube core, the sweep's step only fills L1. This one then follows for each part of that depth.
  Step multiplying = {};

  /// The schedule: the axes from the outermost loop in, and by axis the most that a tile has room for.
  std::vector<Axis> order = {};
  Ints tile = Ints(extents.size(), 1);
  AxisSet swept = 0;
  std::vector<SharedAxis> shared = {};
  /// With two, L0C holds one product while the last is stored.
  int product_slots = 1;
  /// Into how many parts a depth in L1 is cut for L0.
  int depth_parts = 1;
  /// The word that an index out of range sets.
  std::optional<BufferId> status = {};

  /// Of a cube nest: the innermost of the axes that it sums over, and how much of that L0 has room for.
  Axis depth() const { return order.back(); }
  int64_t depth_in_l0() const { return round_up(ceil_div(tile[depth()], depth_parts), kFractal); }
  /// `multiplying` has the number after the last of `steps`.
  const Step& step(size_t number) const { return number < steps.size() ? steps[number] : multiplying; }
  size_t sweep_count() const { return steps.size() / 2; }
  int64_t cores_in(int64_t groups) const { return is_cube ? groups : kVectorCoresInGroup * groups; }

  TileId add(const Tile& added) {
    tiles.push_back(added);
    return tiles.size() - 1;
  }

  void for_each_instruction(const auto& visit) const {
    for (const Step& step : steps) std::ranges::for_each(step, visit);
    std::ranges::for_each(multiplying, visit);
  }
};

/// With those that the scalar unit reads, and the status word.
std::set<BufferId> buffers_used_by(const Nest& nest);
std::set<BufferId> buffers_read_by_scalar_unit(const Nest& nest);
std::set<BufferId> buffers_written_by(const Nest& nest);

}  // namespace gkfuse::ascend
