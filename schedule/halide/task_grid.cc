#include "schedule/halide/task_grid.h"

#include <bit>

namespace gkfuse {
namespace {

using Halide::Int;
using Halide::UInt;

/// Of numbers that are not negative. An empty tensor must not divide by zero.
Expr divide(const Expr& dividend, const Expr& divisor) {
  return Halide::div_round_to_zero(dividend, Halide::max(divisor, position(1)));
}

}  // namespace

TaskGrid::TaskGrid(const LoopNest& nest, Scope& function) : space_(nest.space), schedule_(nest.schedule) {
  if (schedule_.regrouped() == 0) return;
  const size_t axis = std::countr_zero(schedule_.regrouped());
  // Rows that are too long for even the planned block go one at a time.
  const int64_t planned = schedule_.block[axis];
  const Expr multiple = divide(position(kTaskPoints), position(space_.count(schedule_.swept) * planned));
  rows_in_block_ = function.bind(Halide::max(multiple * position(planned), position(1)));
  row_blocks_ = function.bind(divide(position(space_.axes[axis] - 1) + rows_in_block_, rows_in_block_));
}

Expr TaskGrid::count_along(size_t axis) const {
  return is_regrouped(axis) ? row_blocks_ : position(schedule_.block_count(space_, axis_bit(axis)));
}

TaskGrid::Range TaskGrid::blocks_of(Scope& function, const Range& tasks) const {
  if (schedule_.regrouped() == 0) return tasks;
  // The other axes multiply tasks and blocks alike, so the regrouped one alone gives their ratio.
  const auto block_at = [&](const Expr& task) {
    const Expr number = divide(converted(Int(64), task) * row_blocks_, position(space_.count(schedule_.regrouped())));
    return function.bind(converted(Int(32), number));
  };
  const Expr first = block_at(tasks.first);
  return {first, function.bind(block_at(tasks.first + tasks.count) - first)};
}

Block TaskGrid::block(Scope& scope, Expr number) const {
  Block block;
  for (const Extent& extent : space_.axes) block.push_back({position(0), position(0), position(extent)});
  const std::vector<size_t> axes = schedule_.task_order(space_);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Expr count = converted(UInt(32), count_along(*axis));
    const Expr own =
        scope.bind(converted(Int(64), *axis == axes[0] ? number : Halide::mod_round_to_zero(number, count)));
    const Interval part = is_regrouped(*axis)
                              ? Interval{own, own * rows_in_block_,
                                         Halide::min(rows_in_block_, block[*axis].length - own * rows_in_block_)}
                              : part_of(block[*axis], own, schedule_.block[*axis]);
    block[*axis] = {part.number, scope.bind(part.begin), scope.bind(part.length)};
    number = scope.bind(Halide::div_round_to_zero(number, count));
  }
  return block;
}

Expr TaskGrid::blocks_ahead() const {
  if (space_.count(space_.all_axes()).is_static()) return hl::make_one(UInt(32));
  Expr points = position(1);
  for (size_t axis = 0; axis < space_.axes.size(); ++axis) {
    points *=
        Halide::min(position(space_.axes[axis]), is_regrouped(axis) ? rows_in_block_ : position(schedule_.block[axis]));
  }
  return converted(UInt(32), divide(position(kTaskPoints), Halide::min(points, position(kTaskPoints))));
}

}  // namespace gkfuse
