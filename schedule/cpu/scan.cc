// Running sums and products. A task has a block of lines, and goes along all of them step by step.
#include <algorithm>
#include <bit>

#include "schedule/cpu/blocks.h"
#include "schedule/cpu/cost.h"

namespace gkfuse {
namespace {

bool accepts(const Problem& problem) {
  return std::ranges::count(problem.space.terms, Term::Kind::kScan, &Term::kind) != 0;
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const AxisSet all = space.all_axes();
  const Term& scan = *std::ranges::find(space.terms, Term::Kind::kScan, &Term::kind);
  const auto spans_all = [&](const Store& store) { return store.index.axes() == all; };
  if (std::ranges::count_if(space.terms, &Term::reduced) > 1 || !std::ranges::all_of(space.stores, spans_all))
    return Reason::kScanStandsAlone;

  Schedule schedule = tiled(problem, all, /*vectors=*/2);
  const bool is_contiguous = has_axis(scan.reduced, schedule.tiling.order.back());
  schedule.pattern = "scan";
  schedule.swept = scan.reduced;
  const std::vector<size_t> lines = only(~scan.reduced, schedule.tiling.order);
  Ints& tile = schedule.tiling.tile;
  schedule.tiling.order = lines;
  schedule.tiling.transposed = 0;
  const size_t along = std::countr_zero(scan.reduced);
  schedule.tiling.order.insert(schedule.tiling.order.begin(), along);
  if (is_contiguous) std::ranges::fill(tile, 1);
  if (is_contiguous && !lines.empty()) tile[lines.back()] = std::min(kScannedLines, at_most(space.axes[lines.back()]));
  tile[along] = 1;
  // One step along the lines touches a block, so its size counts by itself.
  int64_t covered = is_contiguous ? kTaskPoints : kScannedLines;
  for (auto axis = lines.rbegin(); axis != lines.rend(); ++axis) {
    schedule.block[*axis] = even_block(at_most(space.axes[*axis]), kTaskPoints / covered, tile[*axis]);
    covered = std::min(covered * schedule.block[*axis], kTaskPoints);
  }
  schedule.block[along] = at_most(space.count(scan.reduced));
  return schedule;
}

}  // namespace

const Scheduler kScanScheduler = {accepts, choose, loop_cycles};

}  // namespace gkfuse
