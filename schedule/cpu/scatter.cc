// Sums into rows that an index tensor names. A task has some rows of the result, and looks through all the indices for
// them, so each sum has the order of the indices at any number of threads.
#include "schedule/cpu/scatter.h"

#include <algorithm>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/nests.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

/// For each vector that is added to a sum, or cleared and rounded.
constexpr double kSumCycles = 3;

struct Work {
  /// For one task to look through the indices, for all to add, and for all to clear and write their rows.
  double search = 1;
  double sums = kSumCycles;
  double clearing = 0;

  Work(const LoopSpace& space, const Machine& machine, AxisSet swept) {
    const AxisSet columns = space.stores[0].index.axes();
    for (const Term& term : space.terms) ((term.axes & columns) == 0 ? search : sums) += cycles_of(space, term);
    const auto indices = static_cast<double>(space.points(swept));
    const auto vectors = static_cast<double>(ceil_div(space.points(columns), machine.lanes()));
    search *= indices;
    sums *= indices * vectors;
    clearing =
        kSumCycles * static_cast<double>(space.buffers[space.stores[0].buffer].size.estimate()) / machine.lanes();
  }
};

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  if (space.stores.size() > 1 || std::ranges::any_of(space.terms, &Term::reduced)) return Reason::kScatterStandsAlone;
  const size_t rows = space.axes.size() - 1;
  const AxisSet columns = space.stores[0].index.axes();
  Schedule schedule = tiled(problem, columns, /*vectors=*/4);
  schedule.pattern = "scatter";
  cut_into_tasks(schedule, space, [](size_t, int64_t covered) { return kScatteredColumns / covered; });
  schedule.swept = space.all_axes() & ~columns & ~axis_bit(rows);
  for (size_t axis = rows; axis-- > 0;) {
    if (has_axis(columns, axis)) continue;
    schedule.tiling.order.insert(schedule.tiling.order.begin(), axis);
    schedule.block[axis] = at_most(space.axes[axis]);
  }
  schedule.tiling.order.insert(schedule.tiling.order.begin(), rows);

  // Blocks grow beyond the cache before the searches would take longer than the sums.
  const Work work(space, problem.machine, schedule.swept);
  const int64_t count = space.axes[rows].estimate();
  const int64_t fitting = std::max<int64_t>(kScatteredElements / points_in(schedule.block, columns), 1);
  const bool may_be_many = !space.count(schedule.swept).is_static();
  const double useful = work.sums + (may_be_many ? 0 : work.clearing);
  const int64_t blocks = std::min(ceil_div(count, fitting), static_cast<int64_t>(useful / work.search));
  const bool is_shared = work.sums + work.clearing > kLeastTaskCycles;
  schedule.block[rows] = ceil_div(count, std::max(blocks, is_shared ? kLeastTasks : 1));
  return schedule;
}

double cycles(const LoopNest& nest) {
  const Work work(nest.space, nest.machine, nest.schedule.swept);
  return work.search * static_cast<double>(nest.schedule.task_count(nest.space).estimate()) + work.sums + work.clearing;
}

}  // namespace

LoopSpace with_axis_of_rows(LoopSpace space) {
  const Store& store = *std::ranges::find_if(space.stores, &Store::accumulates);
  space.axes.push_back(*space.buffers[store.buffer].size.divided_by(space.count(store.index.axes())));
  for_each_index(space, [](Index& index) { index.strides.emplace_back(0); });
  return space;
}

const Scheduler kScatterScheduler = {[](const Problem& problem) { return is_scatter(problem.space); }, choose, cycles};

}  // namespace gkfuse
