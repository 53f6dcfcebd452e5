// Reductions that nothing in the loops waits for, such as a loss and its mean. They may be split among tasks.
#include <algorithm>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/reductions.h"

namespace gkfuse {
namespace {

/// The axes that all reduce, or else those of the reduction along the innermost axis.
AxisSet candidate_axes(const LoopSpace& space, const Reductions& reductions, const Tiling& tiling) {
  AxisSet common = space.all_axes();
  for (const Term* term : reductions.all) common &= term->reduced;
  if (common != 0) return common;
  for (const Term* term : reductions.all) {
    if (has_axis(term->reduced, tiling.order.back())) return term->reduced;
  }
  return 0;
}

/// Sweeping keeps sums in registers, but jumps through memory where a kept axis lies inside a reduced one. If it would
/// jump between many places, only the reduced axes inside that kept axis are swept.
AxisSet worth_sweeping(const LoopSpace& space, const Tiling& tiling, AxisSet reduced) {
  AxisSet inner = 0;
  for (auto axis = tiling.order.rbegin(); axis != tiling.order.rend(); ++axis) {
    if (!has_axis(reduced, *axis) && space.axes[*axis] != tiling.tile[*axis]) break;
    inner |= reduced & axis_bit(*axis);
  }
  return at_most(space.count(reduced & ~inner)) <= kMaxStreams ? reduced : inner;
}

void choose_swept_axes(const LoopSpace& space, const Reductions& reductions, Schedule& schedule) {
  const AxisSet all = space.all_axes();
  for (const Term* term : reductions.all) {
    // One that sums up the results of whole rows settles what a row is.
    if ((schedule.swept = all & ~(term->axes | term->reduced)) != 0) return;
  }
  const AxisSet swept = worth_sweeping(space, schedule.tiling, candidate_axes(space, reductions, schedule.tiling));
  const Extent rows = space.count(all & ~swept);
  schedule.swept = swept;
  schedule.has_whole_rows = at_most(space.count(swept)) <= 2 * kTaskPoints ||
                            (rows.is_static() && rows.value() >= kEnoughRows * schedule.tiling.lanes(~swept));
}

/// A kernel that only reads leaves memory half idle with one stream, so it goes along several long rows at once.
/// On Zen 3, one token times a weight of 180 MB takes 1.3 to 1.6 times as long without this.
void read_several_streams(const Problem& problem, const Reductions& reductions, Schedule& schedule) {
  const LoopSpace& space = problem.space;
  Tiling& tiling = schedule.tiling;
  const auto writes_a_stream = [&](const Store& store) { return store.index.axes() == space.all_axes(); };
  const Extent points = space.count(space.all_axes());
  if (std::ranges::any_of(space.stores, writes_a_stream) || !points.is_static()) return;
  if (points.value() <= most_cached_points(space)) return;
  const size_t outer = tiling.order.front();
  const size_t inner = tiling.order.back();
  const int64_t rows = kStreamedRows / std::ssize(reductions.all);
  const int64_t count = space.axes[outer].value();
  if (rows < 2 || count < kEnoughRows * rows || points.value() / count < kTaskPoints) return;
  const bool reads_one_row =
      tiling.lanes(space.all_axes()) == tiling.tile[inner] && is_subset(schedule.swept, axis_bit(inner));
  if (!reads_one_row || tiling.tile[inner] % (int64_t{2} * problem.machine.lanes()) != 0) return;
  tiling.tile[outer] = rows;
  tiling.tile[inner] /= 2;
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const Reductions reductions(problem);
  Schedule schedule = tiled(problem, space.all_axes(), reductions.vectors_per_tile());
  schedule.pattern = reductions.pattern("reduce");
  choose_swept_axes(space, reductions, schedule);
  if (!reductions.fit(space, schedule.swept)) return Reason::kDifferentReductions;
  read_several_streams(problem, reductions, schedule);
  reductions.cut_into_tasks(schedule, space);
  if (is_too_serial(problem, schedule)) return Reason::kTooFewRows;
  return schedule;
}

}  // namespace

const Scheduler kReduceScheduler = {[](const Problem& problem) { return !Reductions(problem).all.empty(); }, choose,
                                    loop_cycles};

}  // namespace gkfuse
