#include "schedule/cpu/schedule.h"

#include <fmt/format.h>

#include <algorithm>

namespace gkfuse {

std::vector<size_t> Schedule::loop_order() const {
  std::vector<size_t> order = tiling.order;
  std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return !has_axis(swept, axis); });
  return order;
}

std::vector<size_t> Schedule::task_order(const LoopSpace& space) const {
  std::vector<size_t> order = only(task_axes(space), tiling.order);
  std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return !has_axis(followed, axis); });
  return order;
}

Extent Schedule::block_count(const LoopSpace& space, AxisSet axes) const {
  Extent count = 1;
  for (const size_t axis : tiling.order) {
    if (has_axis(axes, axis) && block[axis] < kEndless) count = count * ceil_div(space.axes[axis], block[axis]);
  }
  return count;
}

std::string to_string(const Schedule& schedule) {
  std::string text = fmt::format("pattern {}\n", schedule.pattern);
  for (const size_t axis : schedule.loop_order()) {
    const int64_t block = schedule.block[axis];
    text += fmt::format("a{}: {}, tiles of {}{}{}{}\n", axis,
                        block < kEndless ? fmt::format("blocks of {}", block) : "one block", schedule.tiling.tile[axis],
                        has_axis(schedule.swept, axis) ? ", swept" : "",
                        has_axis(schedule.followed, axis) ? ", followed by tasks" : "",
                        has_axis(schedule.regrouped(), axis) ? ", regrouped at each call" : "");
  }
  if (const DynamicRows* rows = schedule.dynamic_rows())
    text += fmt::format("for short rows, tiles of {}\n", fmt::join(rows->short_tiling.tile, " x "));
  if (schedule.masked)
    text += fmt::format("t{} is constant outside the columns that b{} asks for\n", schedule.masked->select,
                        schedule.masked->wanted);
  if (const MatmulSchedule* matmul = schedule.matmul()) {
    if (matmul->keeps_right) text += "the right operand is packed once for each task\n";
    if (matmul->reads_left_in_place) text += "the left operand is read in place\n";
    if (matmul->sums_in_place) text += "the sums are made in place\n";
    if (matmul->wanted_columns) text += fmt::format("only the columns that b{} asks for\n", *matmul->wanted_columns);
  }
  return text;
}

}  // namespace gkfuse
