// Loops without a reduction: arithmetic on each element, and transposes, slices, pads, concatenations and gathers.
#include <algorithm>
#include <bit>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/cost.h"

namespace gkfuse {
namespace {

/// Each rounding to half precision makes a chain wait for two slow conversions, which only other chains can hide.
int vectors_per_tile(const Problem& problem) {
  const auto rounds = [&](const Term& term) {
    return term.kind == Term::Kind::kApply && term.axes == problem.space.all_axes() && is_half(term.dtype);
  };
  return problem.machine.isa == Machine::Isa::kAvx2 && std::ranges::count_if(problem.space.terms, rounds) > 1 ? 8 : 4;
}

/// Where a vector of float32 is half a cache line, a large transpose writes two at a time, so that whole lines can take
/// non-temporal stores. Those may come in any order, which leaves the tasks free to follow the rows that they read,
/// unless another input runs the other way.
/// On Zen 3, a transpose of 64 MB takes twice as long without this.
void fill_transposed_lines(const Problem& problem, Schedule& schedule) {
  const LoopSpace& space = problem.space;
  Tiling& tiling = schedule.tiling;
  const int64_t vector = problem.machine.lanes();
  const bool is_large = at_most(space.count(space.all_axes())) > problem.machine.own_cache_bytes / 4;
  if (std::popcount(tiling.transposed) != 2 || 2 * vector * 4 != kCacheLineBytes || !is_large) return;
  if (tiling.lanes(space.all_axes()) != vector * vector) return;
  for (const size_t axis : only(tiling.transposed, tiling.order)) {
    const auto runs_along = [&](const Store& store) { return store.index.strides[axis] == 1; };
    const bool can_double = tiling.tile[axis] == vector && at_most(space.axes[axis]) >= 2 * vector;
    if (!can_double || !std::ranges::all_of(space.stores, runs_along)) continue;
    tiling.tile[axis] *= 2;
    const auto is_read_along = [&](const Term& term) {
      return term.kind == Term::Kind::kLoad && term.axes == space.all_axes() && term.index.strides[axis] == 1;
    };
    if (std::ranges::none_of(space.terms, is_read_along)) schedule.followed = tiling.transposed & ~axis_bit(axis);
  }
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  Schedule schedule = tiled(problem, space.all_axes(), vectors_per_tile(problem));
  schedule.pattern = moves_data(space) ? "rearrange" : "elementwise";
  fill_transposed_lines(problem, schedule);
  cut_into_tasks(schedule, space, [&](size_t axis, int64_t covered) {
    if (schedule.followed == 0) return usual_block(schedule.tiling, axis, covered);
    if (covered > 1) return kTaskPoints / covered;
    return has_axis(schedule.followed, axis) ? kFollowedBlock : kTaskPoints / kFollowedBlock;
  });
  return schedule;
}

}  // namespace

const Scheduler kPointwiseScheduler = {[](const Problem&) { return true; }, choose, loop_cycles};

}  // namespace gkfuse
