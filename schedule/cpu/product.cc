#include "schedule/cpu/product.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "schedule/cpu/product_cost.h"

namespace gkfuse {
namespace {

using Source = MatmulSchedule::Source;

/// Takes inner axes whole, a part of the next, and single steps of the rest, so that a box is one dense range. It has
/// at most about so many points, and if it can a multiple of `multiple`.
void cut_box(Ints& sizes, const LoopSpace& space, const std::vector<size_t>& axes, int64_t points, int64_t multiple) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t extent = at_most(space.axes[*axis]);
    const int64_t unit = points >= multiple ? multiple : 1;
    sizes[*axis] = extent <= points ? extent : even_block(extent, points / unit * unit, unit);
    points = sizes[*axis] == extent ? std::max<int64_t>(points / extent, 1) : 1;
    multiple /= std::gcd(multiple, extent);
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

class ProductPlan {
 public:
  ProductPlan(const Problem& problem, const Term& product, const Tiling& tiling, const MatmulSchedule& sides)
      : problem_(problem),
        space_(problem.space),
        product_(product),
        lanes_(product_lanes(problem.machine, product)),
        schedule_{.pattern = "matmul",
                  .tiling = tiling,
                  .block = Ints(space_.axes.size(), 1),
                  .swept = product.reduced,
                  .own = sides},
        own_(std::get<MatmulSchedule>(schedule_.own)),
        cost_(space_, problem.machine, product, sides) {
    choose_tile();
    choose_sources();
    cut_into_tasks();
    own_.sums_in_place = can_sum_in_place();
  }

  const Schedule& schedule() const { return schedule_; }
  double cycles() const { return cost_.cycles(schedule_); }

 private:
  std::vector<size_t> axes_of(AxisSet axes) const { return only(axes, schedule_.tiling.order); }
  bool shares_rows() const { return problem_.stage && problem_.stage->row_axis; }
  int64_t row_count() const { return at_most(space_.count(own_.rows)); }

  void choose_tile() {
    // A stage's local tensors are padded for this one.
    own_.tile_rows = static_cast<int>(std::min(kStageTileRows, row_count()));
    own_.tile_columns = kStageTileVectors * lanes_;
    if (shares_rows()) return;
    double least = INFINITY;
    for (int vectors = 1; vectors <= kMostTileVectors; ++vectors) {
      // The operands take a register for each vector, and one for the element that is broadcast.
      const int64_t most = std::min<int64_t>((problem_.machine.registers() - vectors - 1) / vectors, kMostTileRows);
      const auto rows = static_cast<int>(even_block(row_count(), most, 1));
      const double cycles = cost_.tile_cycles(rows, vectors) *
                            static_cast<double>(ceil_div(space_.points(own_.rows), rows)) *
                            static_cast<double>(ceil_div(space_.points(own_.columns), int64_t{vectors} * lanes_));
      if (cycles < least)
        std::tie(least, own_.tile_rows, own_.tile_columns) = std::tuple(cycles, rows, vectors * lanes_);
    }
  }

  /// Whether it is nothing but a tensor that is contiguous along the innermost of these axes.
  bool lies_along(TermId operand, AxisSet axes) const {
    const Term& term = space_.terms[operand];
    return term.kind == Term::Kind::kLoad && term.operands.empty() && !term.may_stray &&
           term.index.strides[axes_of(axes).back()] == 1;
  }

  bool is_compact(AxisSet side) const {
    return at_most(space_.count(side | product_.reduced) * byte_size(product_.dtype)) <= kCompactBytes;
  }

  void choose_sources() {
    if (!own_.windows.empty()) return;
    const Term& left = space_.terms[own_.left_term];
    if (shares_rows() && problem_.stage->keeps_operands && space_.axes.size() == 3) {
      own_.right = Source::kKept;
      if (lies_along(own_.left_term, product_.reduced) && space_.buffers[left.buffer].is_local)
        own_.left = Source::kInPlace;
      return;
    }
    if (lies_along(own_.left_term, product_.reduced) ||
        (lies_along(own_.left_term, own_.rows) && is_compact(own_.rows)))
      own_.left = Source::kInPlace;
    const bool is_small = is_compact(own_.columns) && row_count() <= kStripRows &&
                          space_.count(own_.columns).divided_by(own_.tile_columns);
    if (std::has_single_bit(own_.columns) && lies_along(own_.right_term, own_.columns) &&
        (row_count() <= kFewRows || is_small))
      own_.right = Source::kInPlace;
  }

  /// A large right operand that is read in place is followed along a few of its rows at a time.
  bool streams_right() const { return own_.right == Source::kInPlace && !is_compact(own_.columns); }

  int64_t packed_elements() const { return problem_.machine.own_cache_bytes / 2 / byte_size(product_.dtype); }

  void cut(int64_t rows, int64_t columns) {
    Ints& block = schedule_.block;
    const int64_t row_unit = shares_rows() ? own_.tile_rows : std::lcm(own_.tile_rows, lanes_);
    cut_box(block, space_, axes_of(own_.rows), rows, row_unit);
    cut_box(block, space_, axes_of(own_.columns), columns, own_.tile_columns);
    cut_box(block, space_, axes_of(product_.reduced), streams_right() ? kStreamedSteps : kSummedSteps,
            problem_.machine.lanes());
    own_.piece = block;
    if (const std::vector<size_t> spanned = schedule_.spanned(own_.rows);
        spanned.size() == 1 && own_.windows.empty() && !own_.keeps_right()) {
      own_.piece[spanned[0]] = std::min(block[spanned[0]], round_up(kStripRows, row_unit));
    }
    // A narrow block has room for more of K, so that the left operand's rows are read in long runs.
    if (own_.left != Source::kInPlace || own_.right != Source::kPacked) return;
    const int64_t runs = packed_elements() / points_in(block, product_.reduced) /
                         round_up(points_in(block, own_.columns), own_.tile_columns);
    if (const std::vector<size_t> spanned = schedule_.spanned(product_.reduced); runs > 1 && !spanned.empty())
      block[spanned[0]] = even_block(at_most(space_.axes[spanned[0]]), runs * block[spanned[0]], block[spanned[0]]);
  }

  /// A dynamic axis may turn out to be one block.
  int64_t certain_tasks() const {
    int64_t tasks = 1;
    for (const size_t axis : axes_of(product_.axes)) {
      if (space_.axes[axis].is_static()) tasks *= ceil_div(space_.axes[axis].value(), schedule_.block[axis]);
    }
    return tasks;
  }

  /// The rows and the columns that a block may have.
  using Limits = std::array<int64_t, 2>;

  /// Shrinks one of the limits until there are more tasks, and gives what each new one costs.
  double shrink(Limits& limits, size_t side) {
    cut(limits[0], limits[1]);
    const int64_t tasks = certain_tasks();
    const double before = cycles();
    const int64_t least = side == 0 ? kLeastBlockRows : own_.tile_columns;
    while (limits[side] > least) {
      limits[side] = std::max(limits[side] * 7 / 8, least);
      cut(limits[0], limits[1]);
      if (certain_tasks() > tasks) return (cycles() - before) / static_cast<double>(certain_tasks() - tasks);
    }
    return INFINITY;
  }

  int64_t most_columns() const {
    if (own_.is_depthwise) return own_.tile_columns;
    if (streams_right()) return kStreamedColumns;
    const int64_t steps = std::min(at_most(space_.count(product_.reduced)), kSummedSteps);
    return std::clamp<int64_t>(packed_elements() / steps, own_.tile_columns, kBlockColumns);
  }

  void cut_into_tasks() {
    Limits limits = {shares_rows() ? problem_.stage->block_rows : kBlockRows, most_columns()};
    cut(limits[0], limits[1]);
    // A few tasks must also share out evenly.
    for (int64_t tasks = certain_tasks(); tasks < kLeastTasks || (tasks < kUnevenTasks && tasks % 2 != 0);
         tasks = certain_tasks()) {
      if (problem_.stage || cycles() < kLeastTaskCycles * static_cast<double>(tasks + 1)) return;
      Limits fewer_rows = limits;
      Limits fewer_columns = limits;
      const double by_rows = shrink(fewer_rows, 0);
      const double by_columns = shrink(fewer_columns, 1);
      if (std::isinf(by_rows) && std::isinf(by_columns)) return cut(limits[0], limits[1]);
      limits = by_rows < by_columns ? fewer_rows : fewer_columns;
      cut(limits[0], limits[1]);
    }
  }

  bool can_sum_in_place() const {
    const Store& store = space_.stores[0];
    const std::vector<size_t> columns = schedule_.spanned(own_.columns);
    if (space_.stores.size() > 1 || &space_.terms[store.value] != &product_ || columns.size() != 1 ||
        store.index.strides[columns[0]] != 1 || schedule_.spanned(own_.rows).size() > 1) {
      return false;
    }
    const bool is_padded =
        shares_rows() && space_.axes.size() == 3 && space_.buffers[store.buffer].is_local && store.index.offset == 0;
    return is_padded || (has_whole_tiles(space_, schedule_, own_.rows, own_.tile_rows) &&
                         has_whole_tiles(space_, schedule_, own_.columns, own_.tile_columns));
  }

  const Problem& problem_;
  const LoopSpace& space_;
  const Term& product_;
  const int lanes_;
  Schedule schedule_;
  MatmulSchedule& own_;
  const ProductCost cost_;
};

}  // namespace

MatmulSchedule with_left_operand(const LoopSpace& space, const Term& product, size_t side) {
  const std::vector<TermId>& factors = space.terms[product.operands[0]].operands;
  const AxisSet left = operand_axes(space, product, side);
  const AxisSet right = operand_axes(space, product, 1 - side);
  return {.left_term = factors[side], .right_term = factors[1 - side], .rows = left & ~right, .columns = right & ~left};
}

std::variant<Schedule, Reason> fastest_product(const Problem& problem, const Term& product,
                                               const std::vector<MatmulSchedule>& ways) {
  const LoopSpace& space = problem.space;
  const auto has_its_axes = [&](const Store& store) { return store.index.axes() == product.axes; };
  if (std::ranges::count(space.terms, Term::Kind::kReduce, &Term::kind) > 1 ||
      (product.axes | product.reduced) != space.all_axes() || !std::ranges::all_of(space.stores, has_its_axes)) {
    return Reason::kMatmulStandsAlone;
  }
  const Tiling tiling = order_loops(problem, product);
  std::pair<double, Schedule> best = {INFINITY, {}};
  for (const MatmulSchedule& sides : ways) {
    const ProductPlan plan(problem, product, tiling, sides);
    if (plan.cycles() < best.first) best = {plan.cycles(), plan.schedule()};
  }
  return best.second;
}

bool has_whole_tiles(const LoopSpace& space, const Schedule& schedule, AxisSet side, int tile) {
  Extent count = 1;
  for (const size_t axis : schedule.spanned(side)) count = count * space.axes[axis];
  return count.divided_by(tile) && points_in(schedule.block, side) % tile == 0;
}

}  // namespace gkfuse
