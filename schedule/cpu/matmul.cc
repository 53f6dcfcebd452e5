// Products of matrices, with elementwise work before and after. A task has one block of the result.
#include "schedule/cpu/matmul.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/cpu/nests.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

constexpr double kFmasPerCycle = 2;
/// The rows that a block is priced with where only a call can tell.
constexpr int64_t kShortBlock = 4;

const Term* find_product(const LoopSpace& space) {
  const auto found = std::ranges::find_if(space.terms, [&](const Term& term) { return is_matmul(space, term); });
  return found != space.terms.end() ? &*found : nullptr;
}

int64_t panel_of(const Machine& machine) { return int64_t{kMatmulVectors} * machine.lanes(); }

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

/// The result's axes follow the stores, and K follows the loads.
Tiling order_loops(const Problem& problem, const Term& product) {
  const auto& [space, machine, must_finish, stage] = problem;
  const std::vector<Access> stores = accesses_of(space, std::vector<bool>(space.terms.size()), space.stores);
  const std::vector<Access> loads = accesses_of(space, space.needed_by(product.operands), {});
  Tiling tiling = choose_tiling(space, product.axes, stores, machine, 1);
  std::ranges::copy(choose_tiling(space, product.reduced, loads, machine, 1).order, std::back_inserter(tiling.order));
  std::ranges::fill(tiling.tile, 1);
  return tiling;
}

/// Either operand can be the one that fills the vectors.
MatmulSchedule choose_sides(const Problem& problem, const Term& product, const Tiling& tiling) {
  const LoopSpace& space = problem.space;
  const AxisSet a = operand_axes(space, product, 0) & ~operand_axes(space, product, 1);
  const AxisSet b = operand_axes(space, product, 1) & ~operand_axes(space, product, 0);
  if (problem.stage && problem.stage->row_axis)
    return has_axis(b, *problem.stage->row_axis) ? MatmulSchedule{b, a} : MatmulSchedule{a, b};

  const auto fills_a_panel = [&](AxisSet axes) { return std::min(space.points(axes), panel_of(problem.machine)); };
  const auto packs_quickly = [&](AxisSet axes) {
    const std::vector<Access> reads = accesses_of(space, space.needed_by({matmul_operand(space, product, axes)}), {});
    const size_t innermost = choose_tiling(space, axes | product.reduced, reads, problem.machine, 1).order.back();
    return std::pair(has_axis(axes, innermost), -space.points(axes));
  };
  const bool has_long_k = space.points(product.reduced) > kLongK * std::max(space.points(a), space.points(b));
  const bool prefers_a =
      has_long_k ? packs_quickly(a) > packs_quickly(b) : has_axis(a, only(product.axes, tiling.order).back());
  const bool swaps = std::pair(fills_a_panel(a), prefers_a) > std::pair(fills_a_panel(b), false);
  return swaps ? MatmulSchedule{b, a} : MatmulSchedule{a, b};
}

void cut_into_tasks(const Problem& problem, const Term& product, Schedule& schedule) {
  const auto& [space, machine, must_finish, stage] = problem;
  const MatmulSchedule& sides = *schedule.matmul();
  int64_t rows = std::min(stage && stage->row_axis ? stage->block_rows : kBlockM, at_most(space.count(sides.rows)));
  int64_t columns = std::min(kBlockN, at_most(space.count(sides.columns)));
  while (true) {
    cut_blocks(schedule, space, sides.rows, rows,
               stage ? matmul_rows(machine) : std::lcm(matmul_rows(machine), machine.lanes()));
    cut_blocks(schedule, space, sides.columns, columns, panel_of(machine));
    int64_t& larger = rows > columns ? rows : columns;
    // A few tasks must also share out evenly.
    const int64_t tasks = at_most(schedule.block_count(space, product.axes));
    const bool is_enough = tasks >= 2 * kLeastTasks || (tasks >= kLeastTasks && tasks % 2 == 0);
    if (stage || is_enough || larger < 2 * kSmallestBlock) return;
    larger = tasks < kLeastTasks / 2 ? larger / 2 : larger * 7 / 8;
  }
}

/// A stage's local tensors are padded to whole register tiles, so they can stand for the packed matrices.
void use_local_tensors(const LoopSpace& space, const Term& product, const StageSetting& stage, MatmulSchedule& own) {
  const bool is_plain = space.axes.size() == 3 && stage.row_axis && own.rows == axis_bit(*stage.row_axis);
  if (!is_plain) return;
  const auto is_local_matrix = [&](BufferId buffer, const Index& index, AxisSet inner) {
    return space.buffers[buffer].is_local && space.buffers[buffer].dtype == product.dtype && index.offset == 0 &&
           index.strides[std::countr_zero(inner)] == 1;
  };
  const Term& left = space.terms[matmul_operand(space, product, own.rows)];
  const Store& store = space.stores[0];
  own.keeps_right = stage.keeps_operands;
  own.reads_left_in_place = left.kind == Term::Kind::kLoad && is_local_matrix(left.buffer, left.index, product.reduced);
  own.sums_in_place = space.stores.size() == 1 && &space.terms[store.value] == &product &&
                      is_local_matrix(store.buffer, store.index, own.columns);
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const Term& product = *find_product(space);
  const auto has_its_axes = [&](const Store& store) { return store.index.axes() == product.axes; };
  if (std::ranges::count(space.terms, Term::Kind::kReduce, &Term::kind) > 1 ||
      (product.axes | product.reduced) != space.all_axes() || !std::ranges::all_of(space.stores, has_its_axes)) {
    return Reason::kMatmulStandsAlone;
  }
  Schedule schedule{.pattern = "matmul",
                    .tiling = order_loops(problem, product),
                    .block = Ints(space.axes.size(), 1),
                    .swept = product.reduced};
  MatmulSchedule own = choose_sides(problem, product, schedule.tiling);
  if (problem.stage) use_local_tensors(space, product, *problem.stage, own);
  schedule.own = own;
  cut_blocks(schedule, space, product.reduced, kBlockK, problem.machine.lanes());
  cut_into_tasks(problem, product, schedule);
  return schedule;
}

/// A block takes one step of each axis that lies outside a dynamic one. If that turns out short, so is the block.
double blocks_along(const LoopNest& nest, AxisSet side) {
  const std::vector<size_t> axes = only(side, nest.schedule.tiling.order);
  const auto is_dynamic = [&](size_t axis) { return !nest.space.axes[axis].is_static(); };
  const bool may_be_short = axes.size() > 1 && std::any_of(axes.begin() + 1, axes.end(), is_dynamic);
  return static_cast<double>(may_be_short ? nest.space.points(side) / kShortBlock
                                          : nest.schedule.block_count(nest.space, side).estimate());
}

double cycles(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const MatmulSchedule& own = *nest.schedule.matmul();
  const Term& product = space.terms[nest.product()];
  const auto cycles_over = [&](const std::vector<bool>& terms, AxisSet axes) {
    double each = 1;
    for (TermId id = 0; id < terms.size(); ++id) each += terms[id] ? cycles_of(space, space.terms[id]) : 0;
    return each * static_cast<double>(space.points(axes)) / nest.machine.lanes();
  };
  const auto packing = [&](AxisSet side, AxisSet other) {
    return blocks_along(nest, other) *
           cycles_over(space.needed_by({matmul_operand(space, product, side)}), space.all_axes() & ~other);
  };
  std::vector<bool> epilogue = space.needed_by(product.operands);
  epilogue.flip();
  return static_cast<double>(space.points(space.all_axes())) / nest.machine.lanes() / kFmasPerCycle +
         (own.reads_left_in_place ? 0 : packing(own.rows, own.columns)) +
         packing(own.columns, own.rows) * (own.keeps_right ? double{kStageRows} / kStageTaskRows : 1) +
         (own.sums_in_place ? 0 : cycles_over(epilogue, product.axes));
}

}  // namespace

TermId matmul_operand(const LoopSpace& space, const Term& reduction, AxisSet axes) {
  return space.terms[reduction.operands[0]].operands[is_subset(axes, operand_axes(space, reduction, 0)) ? 0 : 1];
}

const Scheduler kMatmulScheduler = {[](const Problem& problem) { return find_product(problem.space) != nullptr; },
                                    choose, cycles};

}  // namespace gkfuse
