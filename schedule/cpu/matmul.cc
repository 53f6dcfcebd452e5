#include "schedule/cpu/matmul.h"

#include <algorithm>
#include <numeric>

namespace gkfuse {
namespace {

// A task packs its rows once for each block of columns and the reverse, so larger blocks pack less. The packed rows,
// which every panel of columns runs through, must stay in a second-level cache of 512 KiB, and one panel in the first.
constexpr int64_t kBlockRows = 264;
constexpr int64_t kBlockColumns = 512;
constexpr int64_t kBlockDepth = 256;
/// A product is deep if its depth is over this many times its longer side.
constexpr int64_t kDeep = 4;
/// Blocks shrink until there are this many tasks to share out, unless their longer side is under twice kSmallestBlock.
constexpr int64_t kLeastTasks = 4;
constexpr int64_t kSmallestBlock = 48;

/// Takes inner axes whole, a part of the next, and single steps of the rest, so that a block is one dense range.
void cut_blocks(Schedule& schedule, const LoopSpace& space, AxisSet axes, int64_t points, int64_t multiple) {
  for (auto axis = schedule.tiling.order.rbegin(); axis != schedule.tiling.order.rend(); ++axis) {
    if (!has_axis(axes, *axis)) continue;
    const int64_t extent = at_most(space.axes[*axis]);
    schedule.block[*axis] = even_block(extent, points, points >= multiple ? multiple : 1);
    points = schedule.block[*axis] == extent ? points / extent : 1;
    multiple = 1;
  }
}

}  // namespace

TermId matmul_operand(const LoopSpace& space, const Term& reduction, AxisSet axes) {
  return space.terms[reduction.operands[0]].operands[is_subset(axes, operand_axes(space, reduction, 0)) ? 0 : 1];
}

Schedule matmul_schedule(const LoopSpace& space, const Term& reduction, const Machine& machine) {
  Schedule schedule{.pattern = Pattern::kMatmul, .block = Ints(space.axes.size(), 1), .swept = reduction.reduced};
  const AxisSet a = operand_axes(space, reduction, 0);
  const AxisSet b = operand_axes(space, reduction, 1);
  schedule.rows = a & ~b;
  schedule.columns = b & ~a;

  // The result's axes follow the stores, and the depth follows the loads.
  const std::vector<bool> no_term(space.terms.size());
  const std::vector<bool> operands = space.needed_by(reduction.operands);
  schedule.tiling = choose_tiling(space, reduction.axes, accesses_of(space, no_term, space.stores), machine, 1);
  const bool rows_are_contiguous = has_axis(schedule.rows, schedule.tiling.order.back());
  for (const size_t axis :
       choose_tiling(space, reduction.reduced, accesses_of(space, operands, {}), machine, 1).order) {
    schedule.tiling.order.push_back(axis);
  }
  std::ranges::fill(schedule.tiling.tile, 1);

  const int64_t panel = int64_t{kMatmulVectors} * machine.lanes();
  const auto fills_a_panel = [&](AxisSet axes) { return std::min(space.points(axes), panel); };
  // Along a very long depth it is the packing of the columns that counts, not the order of the result.
  const auto packs_quickly = [&](AxisSet axes) {
    const std::vector<Access> reads = accesses_of(space, space.needed_by({matmul_operand(space, reduction, axes)}), {});
    return std::pair(has_axis(axes, choose_tiling(space, axes | reduction.reduced, reads, machine, 1).order.back()),
                     -space.points(axes));
  };
  const bool is_deep =
      space.points(reduction.reduced) > kDeep * std::max(space.points(schedule.rows), space.points(schedule.columns));
  const bool prefers_rows =
      is_deep ? packs_quickly(schedule.rows) > packs_quickly(schedule.columns) : rows_are_contiguous;
  if (std::pair(fills_a_panel(schedule.rows), prefers_rows) > std::pair(fills_a_panel(schedule.columns), false)) {
    std::swap(schedule.rows, schedule.columns);
  }

  cut_blocks(schedule, space, reduction.reduced, kBlockDepth, machine.lanes());
  int64_t rows = std::min(kBlockRows, at_most(space.count(schedule.rows)));
  int64_t columns = std::min(kBlockColumns, at_most(space.count(schedule.columns)));
  while (true) {
    cut_blocks(schedule, space, schedule.rows, rows, std::lcm(matmul_rows(machine), machine.lanes()));
    cut_blocks(schedule, space, schedule.columns, columns, panel);
    int64_t& larger = rows > columns ? rows : columns;
    // A few tasks must also share out evenly.
    const int64_t tasks = at_most(schedule.block_count(space, reduction.axes));
    if (tasks >= 2 * kLeastTasks || (tasks >= kLeastTasks && tasks % 2 == 0) || larger < 2 * kSmallestBlock)
      return schedule;
    larger = tasks < kLeastTasks / 2 ? larger / 2 : larger * 7 / 8;
  }
}

}  // namespace gkfuse
