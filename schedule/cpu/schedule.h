// How a loop space runs on the CPU, as plain data.
//
//     for each task:                      one block of every axis; tasks are independent
//       for each tile of the row axes:    all axes that are not swept
//         for each sweep:                 one more for each reduction that a later term waits for
//           for each tile of the swept axes
//
// A reduction over exactly the swept axes, when each task has them whole, is finished in its row. Any other leaves a
// partial result for each block in the workspace, and a later nest merges those. None of this depends on the number
// of threads, so neither do the bits of a result.
//
// Threads are dealt ranges of tasks. Only where rows are regrouped do they count rows, which the kernel makes into
// tasks of its own size.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "schedule/cpu/tiling.h"

namespace gkfuse {

enum class Pattern : uint8_t {
  kElementwise,
  /// Elementwise, with transposes, slices, pads, concatenations or gathers.
  kRearrange,
  kReduce,
  /// Reductions and their consumers, with the row kept in cache.
  kReduceBroadcast,
  /// Reductions over different axes, from one read of the data.
  kRowAndColumn,
  kMatmul,
  kScatter,
};

std::string_view to_string(Pattern pattern);

/// Points to a task: a microsecond or two of streaming, so that even small kernels can be shared out.
constexpr int64_t kTaskPoints = 4096;

/// A float32 accumulator takes at most this many additions in a row. Their totals are added in float64.
constexpr int64_t kMaxSumSteps = 64;

/// A row of up to this many points spends much of its time waiting for its reductions.
constexpr int64_t kShortRow = 256;

struct Schedule {
  /// What takes the place of `tiling`, in the same tasks, if a dynamic kernel's rows turn out short.
  struct ShortRows {
    Tiling tiling;
    /// How far the sizes stay below kShortRow and the size of the cache. It is chosen if none is negative.
    std::vector<Extent> margins;
    /// How much of an ordinary tile a row would leave empty. If any, it is chosen whatever the margins.
    Extent unfilled;
  };

  Pattern pattern = Pattern::kElementwise;
  Tiling tiling;
  std::optional<ShortRows> short_rows;
  /// By axis: how much of it one task covers, or kEndless. For a matmul's swept axes, how much is packed at a time.
  Ints block;
  AxisSet swept = 0;
  /// The axis that consecutive tasks move along. Without one, it is the innermost.
  AxisSet followed = 0;
  /// An axis of rows whose length is dynamic. `task_count` counts each row, so that a few long ones can be shared out,
  /// and each call makes its own blocks: single rows, or multiples of `block`.
  AxisSet regrouped = 0;
  /// Whether each task has all of the swept axes.
  bool has_whole_rows = true;
  /// Whether a tile spans several rows only to read them as streams of their own.
  bool is_braided = false;
  /// For a matmul: the axes of only the operand that is broadcast in registers, and of only the one that fills vectors.
  AxisSet rows = 0;
  AxisSet columns = 0;

  /// The row axes, then the swept ones.
  std::vector<size_t> loop_order() const;
  bool finishes_in_row(const Term& reduction) const { return reduction.reduced == swept && has_whole_rows; }
  /// How many blocks these axes are cut into.
  Extent block_count(const LoopSpace& space, AxisSet axes) const;
  /// The axes whose blocks go to different tasks.
  AxisSet task_axes(const LoopSpace& space) const { return space.all_axes() & ~(has_whole_rows ? swept : 0); }
  /// Those axes, from the one that changes least often, so that a thread's range of tasks follows a tensor's rows.
  std::vector<size_t> task_order(const LoopSpace& space) const;
  Extent task_count(const LoopSpace& space) const {
    return block_count(space, task_axes(space) & ~regrouped) * space.count(regrouped);
  }
};

/// With `must_finish`, all reductions must be over the same axes, and none is left partial.
std::variant<Schedule, Reason> choose_schedule(const LoopSpace& space, const Machine& machine,
                                               bool must_finish = false);

std::string to_string(const Schedule& schedule);

}  // namespace gkfuse
