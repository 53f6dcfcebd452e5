// Sums into places that an index tensor names. Tasks and lanes may differ only along the axes that move the target, or
// two would add to one element.
#include <algorithm>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/cost.h"

namespace gkfuse {
namespace {

bool accepts(const Problem& problem) { return std::ranges::any_of(problem.space.stores, &Store::accumulates); }

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  if (space.stores.size() > 1 || std::ranges::any_of(space.terms, &Term::reduced)) return Reason::kScatterStandsAlone;
  const AxisSet free = space.stores[0].index.axes();
  Schedule schedule = tiled(problem, free, /*vectors=*/4);
  schedule.pattern = "scatter";
  cut_into_tasks(schedule, space, std::bind_front(usual_block, schedule.tiling));
  for (size_t axis = space.axes.size(); axis-- > 0;) {
    if (has_axis(free, axis)) continue;
    schedule.tiling.order.insert(schedule.tiling.order.begin(), axis);
    schedule.block[axis] = at_most(space.axes[axis]);
  }
  return schedule;
}

}  // namespace

const Scheduler kScatterScheduler = {accepts, choose, loop_cycles};

}  // namespace gkfuse
