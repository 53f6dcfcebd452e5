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
    schedule_ = cut_into_tasks();
    own_.sums_in_place = can_sum_in_place();
  }

  const Schedule& schedule() const { return schedule_; }
  double cycles() const { return cost_.cycles(schedule_); }

 private:
  std::vector<size_t> axes_of(AxisSet axes) const { return only(axes, schedule_.tiling.order); }
  bool shares_rows() const { return problem_.stage && problem_.stage->row_axis; }
  int64_t row_count() const { return at_most(space_.count(own_.rows)); }

  /// The gradient of depthwise filters has one task for each tile of channels. With wider tiles, 32 or 96 channels take
  /// 1.3 to 1.9 times as long on two threads of a Zen 5.
  int64_t most_tile_vectors() const {
    if (!own_.is_depthwise || space_.points(product_.axes & ~own_.columns) > kMostTaps) return kMostTileVectors;
    return std::clamp<int64_t>(space_.points(own_.columns) / lanes_ / kLeastTasks, 1, kMostTileVectors);
  }

  void choose_tile() {
    // A stage's local tensors are padded for this one.
    own_.tile_rows = static_cast<int>(std::min(kStageTileRows, row_count()));
    own_.tile_columns = kStageTileVectors * lanes_;
    if (shares_rows()) return;
    double least = INFINITY;
    for (int vectors = 1; vectors <= most_tile_vectors(); ++vectors) {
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

  bool lefts_lie_along(AxisSet axes) const {
    return std::ranges::all_of(own_.products, [&](const MatmulSchedule::Product& product) {
      return lies_along(product.left_term, axes) &&
             space_.terms[product.left_term].index.strides == space_.terms[own_.left_term()].index.strides;
    });
  }

  bool is_compact(AxisSet side) const {
    return at_most(space_.count(side | product_.reduced) * byte_size(product_.dtype)) <= kCompactBytes;
  }

  void choose_sources() {
    if (!own_.windows.empty()) return;
    const Term& left = space_.terms[own_.left_term()];
    if (shares_rows() && problem_.stage->keeps_operands && space_.axes.size() == 3) {
      own_.right = Source::kKept;
      if (lefts_lie_along(product_.reduced) && space_.buffers[left.buffer].is_local) own_.left = Source::kInPlace;
      return;
    }
    if (lefts_lie_along(product_.reduced) || (lefts_lie_along(own_.rows) && is_compact(own_.rows)))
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

  /// The rows and the columns that a block may have.
  using Limits = std::array<int64_t, 2>;

  Schedule cut(const Limits& limits) const {
    Schedule schedule = schedule_;
    Ints& block = schedule.block;
    const int64_t row_unit = shares_rows() ? own_.tile_rows : std::lcm(own_.tile_rows, lanes_);
    cut_box(block, space_, axes_of(own_.rows), limits[0], row_unit);
    cut_box(block, space_, axes_of(own_.columns), limits[1], own_.tile_columns);
    cut_box(block, space_, axes_of(product_.reduced), streams_right() ? kStreamedSteps : kSummedSteps,
            problem_.machine.lanes());
    Ints& piece = std::get<MatmulSchedule>(schedule.own).piece = block;
    if (const std::vector<size_t> spanned = schedule.spanned(own_.rows);
        spanned.size() == 1 && own_.windows.empty() && !own_.keeps_right()) {
      piece[spanned[0]] = std::min(block[spanned[0]], round_up(kStripRows, row_unit));
    }
    // A narrow block has room for more of K, so that the left operand's rows are read in long runs.
    if (own_.left != Source::kInPlace || own_.right != Source::kPacked) return schedule;
    const int64_t runs = packed_elements() / points_in(block, product_.reduced) /
                         round_up(points_in(block, own_.columns), own_.tile_columns);
    if (const std::vector<size_t> spanned = schedule.spanned(product_.reduced); runs > 1 && !spanned.empty())
      block[spanned[0]] = even_block(at_most(space_.axes[spanned[0]]), runs * block[spanned[0]], block[spanned[0]]);
    return schedule;
  }

  /// A dynamic axis may turn out to be one block.
  int64_t certain_tasks(const Schedule& schedule) const {
    int64_t tasks = 1;
    for (const size_t axis : axes_of(product_.axes)) {
      if (space_.axes[axis].is_static()) tasks *= ceil_div(space_.axes[axis].value(), schedule.block[axis]);
    }
    return tasks;
  }

  /// What each new task costs if one limit shrinks until there are more, and the limits then.
  std::pair<double, Limits> shrunk(Limits limits, size_t side) const {
    const Schedule before = cut(limits);
    const int64_t least = side == 0 ? kLeastBlockRows : own_.tile_columns;
    while (limits[side] > least) {
      limits[side] = std::max(limits[side] * 7 / 8, least);
      const Schedule after = cut(limits);
      if (const int64_t more = certain_tasks(after) - certain_tasks(before); more > 0)
        return {(cost_.cycles(after) - cost_.cycles(before)) / static_cast<double>(more), limits};
    }
    return {INFINITY, limits};
  }

  int64_t most_columns() const {
    if (own_.is_depthwise) return own_.tile_columns;
    if (streams_right()) return kStreamedColumns;
    const int64_t steps = std::min(at_most(space_.count(product_.reduced)), kSummedSteps);
    return std::clamp<int64_t>(packed_elements() / steps, own_.tile_columns, kBlockColumns);
  }

  Schedule cut_into_tasks() const {
    Limits limits = {shares_rows() ? problem_.stage->block_rows : kBlockRows, most_columns()};
    for (;;) {
      Schedule schedule = cut(limits);
      const int64_t tasks = certain_tasks(schedule);
      // A few tasks must also share out evenly.
      const bool has_enough = tasks >= kUnevenTasks || (tasks >= kLeastTasks && tasks % 2 == 0);
      if (has_enough || problem_.stage || cost_.cycles(schedule) < kLeastTaskCycles * static_cast<double>(tasks + 1))
        return schedule;
      const auto [price, smaller] = std::min(shrunk(limits, 0), shrunk(limits, 1));
      if (std::isinf(price)) return schedule;
      limits = smaller;
    }
  }

  bool can_sum_in(const Store& store) const {
    const std::vector<size_t> columns = schedule_.spanned(own_.columns);
    if (columns.size() != 1 || store.index.strides[columns[0]] != 1 || schedule_.spanned(own_.rows).size() > 1)
      return false;
    const bool is_padded =
        shares_rows() && space_.axes.size() == 3 && space_.buffers[store.buffer].is_local && store.index.offset == 0;
    return is_padded || (has_whole_tiles(space_, schedule_, own_.rows, own_.tile_rows) &&
                         has_whole_tiles(space_, schedule_, own_.columns, own_.tile_columns));
  }

  bool can_sum_in_place() const {
    return space_.stores.size() == own_.products.size() &&
           std::ranges::all_of(own_.products, [&](const MatmulSchedule::Product& product) {
             const auto store = std::ranges::find(space_.stores, product.sums, &Store::value);
             return store != space_.stores.end() && can_sum_in(*store);
           });
  }

  const Problem& problem_;
  const LoopSpace& space_;
  const Term& product_;
  const int lanes_;
  Schedule schedule_;
  MatmulSchedule& own_;
  const ProductCost cost_;
};

/// Whether they are the statistics of a batch norm: sums of the result over the same axes, some in a wider type. Any
/// other reduction is left to the stage that normalises rows, which it would otherwise be torn from.
bool are_statistics(const std::vector<const Term*>& reductions, const Term& product) {
  const auto sums_the_result = [&](const Term* term) {
    return term->op == Op::kAdd && is_float(term->dtype) && term->reduced == reductions[0]->reduced &&
           (term->axes | term->reduced) == product.axes;
  };
  const auto is_wider = [&](const Term* term) { return byte_size(term->dtype) > byte_size(product.dtype); };
  return std::ranges::all_of(reductions, sums_the_result) && std::ranges::any_of(reductions, is_wider);
}

bool does_all_the_work(const Problem& problem, const MatmulSchedule& own) {
  const LoopSpace& space = problem.space;
  const Term& product = space.terms[own.products[0].sums];
  std::vector<const Term*> others;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const bool is_product = std::ranges::count(own.products, id, &MatmulSchedule::Product::sums) != 0;
    if (space.terms[id].kind == Term::Kind::kReduce && !is_product) others.push_back(&space.terms[id]);
  }
  const auto has_its_axes = [&](const Store& store) { return store.index.axes() == product.axes; };
  if (problem.stage && (own.products.size() > 1 || !others.empty())) return false;
  if (others.empty()) return std::ranges::all_of(space.stores, has_its_axes);
  const auto has_a_loop = [&](const Store& store) {
    return has_its_axes(store) || store.index.axes() == others[0]->axes;
  };
  return are_statistics(others, product) && std::ranges::any_of(space.stores, has_its_axes) &&
         std::ranges::all_of(space.stores, has_a_loop);
}

}  // namespace

MatmulSchedule with_left_operand(const LoopSpace& space, const Term& product, size_t side) {
  const std::vector<TermId>& factors = space.terms[product.operands[0]].operands;
  const AxisSet left = operand_axes(space, product, side);
  const AxisSet right = operand_axes(space, product, 1 - side);
  return {.products = {{static_cast<TermId>(&product - space.terms.data()), factors[side]}},
          .right_term = factors[1 - side],
          .rows = left & ~right,
          .columns = right & ~left};
}

std::variant<Schedule, Reason> fastest_product(const Problem& problem, const Term& product,
                                               const std::vector<MatmulSchedule>& ways) {
  const auto is_complete = [&](const MatmulSchedule& sides) { return does_all_the_work(problem, sides); };
  if ((product.axes | product.reduced) != problem.space.all_axes() || std::ranges::none_of(ways, is_complete))
    return Reason::kMatmulStandsAlone;
  const Tiling tiling = order_loops(problem, product);
  std::pair<double, Schedule> best = {INFINITY, {}};
  for (const MatmulSchedule& sides : ways) {
    const ProductPlan plan(problem, product, tiling, sides);
    const double each = plan.cycles() / static_cast<double>(sides.products.size());
    if (each < best.first) best = {each, plan.schedule()};
  }
  // Several products gain only by one copy of their common operand, and the best way makes none.
  if (!is_complete(*best.second.matmul())) return Reason::kMatmulStandsAlone;
  return best.second;
}

std::vector<bool> epilogue_terms(const LoopSpace& space, const MatmulSchedule& own, const std::vector<TermId>& roots) {
  std::vector<bool> is_product(space.terms.size());
  for (const MatmulSchedule::Product& product : own.products) is_product[product.sums] = true;
  return space.needed_by(roots, is_product);
}

bool has_whole_tiles(const LoopSpace& space, const Schedule& schedule, AxisSet side, int tile) {
  Extent count = 1;
  for (const size_t axis : schedule.spanned(side)) count = count * space.axes[axis];
  return count.divided_by(tile) && points_in(schedule.block, side) % tile == 0;
}

}  // namespace gkfuse
