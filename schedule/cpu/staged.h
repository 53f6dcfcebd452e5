// The schedule of a kernel of several stages.
//
//     for each task:                    some rows of one group, such as the queries of one head
//       pack the right operands         if they are kept
//       for each block of those rows:
//         for each stage:               ordinary loop nests, on just that block
//
// A stage's loop space has lost the axes that count the rows, all but that of the block. Its indices find their place
// through symbols, which the loops above give values to.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "fusion/kernel/stages.h"
#include "schedule/cpu/nests.h"

namespace gkfuse {

/// The symbols for where the block starts within its group, and for how many rows it has.
inline const std::string kFirstRow = "first_row";
inline const std::string kRowCount = "row_count";
/// What the names of the coordinates start with.
inline const std::string kCoordinate = "coordinate";

struct StagedSchedule {
  /// A symbol whose value is `group / divisor % extent`.
  struct Coordinate {
    std::string symbol;
    Extent divisor;
    Extent extent;
  };

  Extent groups;
  Extent rows_in_group;
  int64_t block_rows = 1;
  int64_t task_rows = 1;
  std::vector<Coordinate> coordinates = {};
  std::vector<LoopNest> nests = {};
  /// Those of all the nests. The local ones come last.
  std::vector<Buffer> buffers = {};
  /// The predicted time of the whole kernel on one core.
  double nanoseconds = 0;

  Extent tasks_in_group() const { return ceil_div(rows_in_group, task_rows); }
  /// Where in a thread's scratch memory each buffer starts, then each nest's own, and then where that ends.
  std::vector<Extent> scratch_offsets() const;
};

std::variant<StagedSchedule, Reason> schedule_stages(const std::vector<Stages>& ways, const Machine& machine);

std::string to_string(const StagedSchedule& schedule);

}  // namespace gkfuse
