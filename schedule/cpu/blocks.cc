#include "schedule/cpu/blocks.h"

#include <algorithm>

namespace gkfuse {
namespace {

std::vector<Access> all_accesses(const LoopSpace& space) {
  return accesses_of(space, std::vector<bool>(space.terms.size(), true), space.stores);
}

}  // namespace

Schedule tiled(const Problem& problem, AxisSet axes, int vectors) {
  const auto& [space, machine, must_finish, stage] = problem;
  return {.tiling = choose_tiling(space, axes, all_accesses(space), machine, vectors * machine.lanes()),
          .block = Ints(space.axes.size(), 1)};
}

int64_t usual_block(const Tiling& tiling, size_t axis, int64_t covered) {
  const bool follows_a_short_axis = covered < kTransposeBlock && covered > 1;
  if (!has_axis(tiling.transposed, axis) || follows_a_short_axis) return kTaskPoints / covered;
  return std::clamp(kTaskPoints / covered, kLeastTransposeBlock, kTransposeBlock);
}

void cut_into_tasks(Schedule& schedule, const LoopSpace& space, const BlockWish& wish) {
  const DynamicRows* rows = schedule.dynamic_rows();
  const std::vector<size_t> order = schedule.loop_order();
  int64_t covered = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const int64_t extent = at_most(space.axes[*axis]);
    const bool is_whole = has_axis(schedule.swept, *axis) && schedule.has_whole_rows;
    const int64_t tile = std::max(schedule.tiling.tile[*axis], rows != nullptr ? rows->short_tiling.tile[*axis] : 1);
    schedule.block[*axis] = even_block(extent, is_whole ? extent : wish(*axis, covered), tile);
    covered = std::min(covered * schedule.block[*axis], kTaskPoints + 1);
  }
}

bool is_too_serial(const Problem& problem, const Schedule& schedule) {
  const LoopSpace& space = problem.space;
  return !problem.must_finish && !problem.stage && schedule.block_count(space, space.all_axes()) == 1 &&
         at_most(space.count(space.all_axes())) > kLongKernel;
}

int64_t most_cached_points(const LoopSpace& space) {
  double bytes = 1;
  for (const Access& access : all_accesses(space)) bytes += static_cast<double>(access.bytes);
  const double bytes_per_point = bytes / static_cast<double>(space.points(space.all_axes()) + 1);
  return static_cast<int64_t>(kCachedBytes / std::max(bytes_per_point, 1.0));
}

}  // namespace gkfuse
