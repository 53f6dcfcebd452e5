// Reductions whose results the same loops wait for, as in Softmax and LayerNorm. A task has whole rows, and goes over
// each several times while it is in the cache.
#include <algorithm>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/cost.h"
#include "schedule/cpu/reductions.h"

namespace gkfuse {
namespace {

/// Several short rows at a time share the loops' overhead and hide each other's latency. If only a call can tell
/// whether they are short, the kernel gets both loops. On Zen 3, a softmax of dynamic rows of 10 to 50 takes 1.6 to 2
/// times as long without this.
void interleave_short_rows(const Problem& problem, Schedule& schedule) {
  const LoopSpace& space = problem.space;
  const int64_t vector = problem.machine.lanes();
  Tiling tiling = schedule.tiling;
  if (tiling.order.size() < 2 || tiling.transposed != 0 || schedule.swept != axis_bit(tiling.order.back())) return;
  const size_t row = tiling.order.end()[-2];
  int64_t& width = tiling.tile[tiling.order.back()];
  if (tiling.tile[row] != 1 || width % (2 * vector) != 0) return;
  const Extent unfilled = width - space.count(schedule.swept);
  tiling.tile[row] = width / vector;
  width = vector;

  std::vector<Extent> margins = {kShortRow - space.count(schedule.swept)};
  if (!problem.stage) margins.push_back(most_cached_points(space) - space.count(space.all_axes()));
  if (at_most(space.axes[row]) < kEnoughRows || std::ranges::any_of(margins, &Extent::is_negative_number)) return;
  std::erase_if(margins, [](const Extent& margin) { return margin.is_static(); });
  if (margins.empty()) {
    schedule.tiling = std::move(tiling);
  } else {
    schedule.own = DynamicRows{std::move(tiling), std::move(margins), unfilled};
  }
}

/// A block of short rows would leave the logits of four beams to one thread, which takes 1.5 times as long as two do.
/// Blocks that leave partial results stay as they are, because the workspace is laid out by them.
void regroup_at_each_call(const Problem& problem, const Reductions& reductions, Schedule& schedule) {
  const auto finishes_in_row = [&](const Term* term) { return schedule.finishes_in_row(*term); };
  auto* rows = std::get_if<DynamicRows>(&schedule.own);
  if (rows == nullptr || problem.stage || problem.space.count(schedule.swept).is_static()) return;
  if (std::ranges::all_of(reductions.all, finishes_in_row)) rows->regrouped = axis_bit(schedule.tiling.order.end()[-2]);
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const Reductions reductions(problem);
  const AxisSet swept = reductions.awaited[0]->reduced;
  if (!reductions.fit(space, swept)) return Reason::kDifferentReductions;
  Schedule schedule = tiled(problem, space.all_axes(), reductions.vectors_per_tile());
  schedule.pattern = reductions.pattern("reduce-broadcast");
  schedule.swept = swept;
  interleave_short_rows(problem, schedule);
  reductions.cut_into_tasks(schedule, space);
  regroup_at_each_call(problem, reductions, schedule);
  if (is_too_serial(problem, schedule)) return Reason::kTooFewRows;
  return schedule;
}

}  // namespace

const Scheduler kNormalizeScheduler = {[](const Problem& problem) { return !Reductions(problem).awaited.empty(); },
                                       choose, loop_cycles};

}  // namespace gkfuse
