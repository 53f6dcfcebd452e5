#include "schedule/cpu/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace gkfuse {
namespace {

std::string describe(const MatmulSchedule& own) {
  const auto name = [](MatmulSchedule::Source source) {
    return std::array{"packed", "in place", "packed once for each task"}[static_cast<size_t>(source)];
  };
  std::string text = fmt::format("pieces of {}; register tiles of {} x {}{}\n", fmt::join(own.piece, " x "),
                                 own.tile_rows, own.tile_columns, own.is_depthwise ? ", depthwise" : "");
  for (const MatmulSchedule::Product& product : own.products) {
    text += fmt::format("left t{} {}; right t{} {}; sums {}\n", product.left_term, name(own.left), own.right_term,
                        name(own.right), own.sums_in_place ? "in place" : "in scratch");
  }
  for (const auto& [coarse, fine, step] : own.windows)
    text += fmt::format("a window at {}*a{} + a{}\n", step, coarse, fine);
  if (own.wanted_columns) text += fmt::format("only the columns that b{} asks for\n", *own.wanted_columns);
  return text;
}

}  // namespace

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

std::vector<size_t> Schedule::spanned(AxisSet axes) const {
  std::vector<size_t> found = only(axes, tiling.order);
  std::erase_if(found, [&](size_t axis) { return block[axis] == 1; });
  return found;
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
  if (const MatmulSchedule* matmul = schedule.matmul()) text += describe(*matmul);
  return text;
}

}  // namespace gkfuse
