// How a loop space runs on the CPU, as plain data.
//
//     for each task:                      one block of every axis; tasks are independent
//       for each tile of the row axes:    all axes that are not swept
//         for each sweep:                 one more for each reduction that a later term waits for
//           for each tile of the swept axes
//
// A reduction over exactly the swept axes, when each task has them whole, is finished in its row. Any other leaves a
// partial result for each block in the workspace, and a later loop nest merges those. None of this depends on the
// number of threads, so neither do the bits of a result.
//
// Threads are dealt ranges of tasks. Only where rows are regrouped do they count rows, which the kernel makes into
// tasks of its own size.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "fusion/kernel/overlaps.h"
#include "schedule/cpu/thresholds.h"
#include "schedule/cpu/tiling.h"

namespace gkfuse {

struct Scheduler;

/// Rows that are normalised, and whose length or number is known only at each call.
struct DynamicRows {
  /// What takes the place of the tiling, in the same tasks, if the rows turn out short.
  Tiling short_tiling;
  /// How far the sizes stay below kShortRow and the size of the cache. Rows are short if none is negative.
  std::vector<Extent> margins;
  /// How much of an ordinary tile a row would leave empty. If any, it is short whatever the margins.
  Extent unfilled;
  /// The axis of the rows, if each counts as a task, so that a few long ones can be shared out. Each call then makes
  /// its own blocks: single rows, or multiples of the planned block.
  AxisSet regrouped = 0;
};

/// schedule/halide/matmul_task.cc draws its loops.
struct MatmulSchedule {
  /// Where the register tile finds an operand.
  enum class Source : uint8_t {
    /// In a copy of one block, in scratch memory.
    kPacked,
    kInPlace,
    /// In a copy of all of it, which a stage makes once for all the rows of a task.
    kKept,
  };

  struct Product {
    TermId sums;
    TermId left_term;
  };

  /// A left operand is broadcast in registers, and the right one fills vectors. Several products share its copy.
  std::vector<Product> products;
  TermId right_term = 0;
  /// The axes of only the left operand, and those that run along the vectors.
  AxisSet rows = 0;
  AxisSet columns = 0;
  /// Those of the left operand, whose copy then holds each element of the image once.
  std::vector<Overlap> windows = {};
  /// The left operand varies along the columns too, and so is read in vectors.
  bool is_depthwise = false;

  /// The register tile. Its columns are whole vectors, and that many columns of the right operand are a panel.
  int tile_rows = 1;
  int tile_columns = 1;
  /// By axis: the strip of a block's rows that is packed and written together, and the run of K that is summed from 0.
  Ints piece = {};
  Source left = Source::kPacked;
  Source right = Source::kPacked;
  bool sums_in_place = false;
  /// For a stage, a local buffer with a boolean for each column: whether any later stage will look at its sums.
  std::optional<BufferId> wanted_columns = {};

  TermId left_term() const { return products[0].left_term; }
  bool keeps_right() const { return right == Source::kKept; }
};

/// A Select that gives a constant wherever a local buffer says that no row wants a column. There, whatever follows from
/// it is the same for each column, and is computed once.
struct MaskedColumns {
  BufferId wanted;
  TermId select;
  TermId constant;
};

struct Schedule {
  const Scheduler* scheduler = nullptr;
  /// As reports and pictures name it.
  std::string_view pattern;
  Tiling tiling;
  /// By axis: how much of it one task covers, or kEndless. For a matmul's K, how much is packed at a time.
  Ints block;
  AxisSet swept = 0;
  /// Whether each task has all of the swept axes.
  bool has_whole_rows = true;
  /// The axis that consecutive tasks move along. Without one, it is the innermost.
  AxisSet followed = 0;
  /// Only for the stage of a kernel, whose first axis is then that of the columns.
  std::optional<MaskedColumns> masked = {};
  /// What only its own pattern knows.
  std::variant<std::monostate, DynamicRows, MatmulSchedule> own = {};

  const DynamicRows* dynamic_rows() const { return std::get_if<DynamicRows>(&own); }
  const MatmulSchedule* matmul() const { return std::get_if<MatmulSchedule>(&own); }
  AxisSet regrouped() const { return dynamic_rows() != nullptr ? dynamic_rows()->regrouped : 0; }

  /// The row axes, then the swept ones.
  std::vector<size_t> loop_order() const;
  bool finishes_in_row(const Term& reduction) const { return reduction.reduced == swept && has_whole_rows; }
  /// Those of the axes along which a block has more than one point, from the outermost in.
  std::vector<size_t> spanned(AxisSet axes) const;
  /// How many blocks these axes are cut into.
  Extent block_count(const LoopSpace& space, AxisSet axes) const;
  /// The axes whose blocks go to different tasks.
  AxisSet task_axes(const LoopSpace& space) const { return space.all_axes() & ~(has_whole_rows ? swept : 0); }
  /// Those axes, from the one that changes least often, so that a thread's range of tasks follows a tensor's rows.
  std::vector<size_t> task_order(const LoopSpace& space) const;
  Extent task_count(const LoopSpace& space) const {
    return block_count(space, task_axes(space) & ~regrouped()) * space.count(regrouped());
  }
};

std::string to_string(const Schedule& schedule);

}  // namespace gkfuse
