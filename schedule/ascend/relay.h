// Cube and vector work in one launch.
//
// The stages share their rows. A group of cores takes a block of rows through all of them, and hands it back and forth
// through a slot in global memory that stays in L2. The stages between two hand-overs are a leg. In one turn each leg
// has another block, so the cube core and the vector cores work at the same time:
//
//     turn         0           1           2                       3
//     cube         scores 0    scores 1    values 0, scores 2      values 1
//     vector                   softmax 0   softmax 1               softmax 2
//
// Within a turn the later legs go first. So the flag that says that a block is ready also shows that the other cores
// have finished with the block of two turns ago, and two slots are enough between neighbouring legs.
//
// Each of the two vector cores takes half of a block's rows.
#pragma once

#include "fusion/kernel/stages.h"
#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {

/// The symbols by which a stage finds its rows: in its run of rows, in the slots, and how many they are. No graph has
/// symbols that start like these.
inline const std::string kFirstRow = "@first_row";
inline const std::string kSlotRow = "@slot_row";
inline const std::string kRowCount = "@row_count";

struct Relay {
  /// A symbol whose value is `run / divisor % extent`.
  struct Coordinate {
    std::string symbol;
    Extent divisor;
    Extent extent;
  };

  /// How many runs of rows there are, such as heads, and how long each is.
  Extent runs;
  Extent rows_in_run;
  /// The most rows in a block. The launch shares them out as it does a tile.
  int64_t room = 0;
  std::vector<Coordinate> coordinates = {};
  /// By nest.
  Ints legs = {};

  /// How many blocks each local buffer has room for.
  int64_t slots = 2;
  /// Whether the last leg has to tell the first that a slot is free.
  bool frees_slots = false;

  int64_t block_rows(const Bindings& symbols, int64_t groups) const;
  int64_t block_count(const Bindings& symbols, int64_t groups) const;
  /// `symbols` with those for a group's `turn`-th block: for all of it, or for one vector core's half.
  Bindings for_block(Bindings symbols, int64_t groups, int64_t group, int64_t turn, std::optional<int> half) const;
  /// Of one of its nests, for a whole block at typical extents.
  Sizing typical_sizing(const Nest& nest, int64_t groups) const;
};

/// Nests that one launch runs. Without a relay they are for one kind of core, and do not depend on each other.
struct Team {
  std::vector<Nest> nests;
  std::optional<Relay> relay = {};
  /// With the launch.
  double cycles = kLaunchCycles;
};

/// The loop spaces have the same buffers, and each that has a product `fits_cube`. Buffers that are local get the
/// size of the slots. Empty if the spaces share no rows. Throws Unsupported.
std::optional<Team> plan_relay(const std::vector<LoopSpace>& spaces);

}  // namespace gkfuse::ascend
