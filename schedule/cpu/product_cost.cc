#include "schedule/cpu/product_cost.h"

#include <algorithm>

#include "schedule/cpu/product.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

// Figures of a Zen 3.
constexpr double kFmasPerCycle = 2;
constexpr double kLoadsPerCycle = 2;
constexpr double kFmaLatency = 4;
/// What is lost in each step to a vector that comes from the second-level cache, and to following one more row.
constexpr double kVectorCycles = 0.1;
constexpr double kRowCycles = 0.03;
/// To start and to end a register tile, besides a cycle for each of its registers.
constexpr double kTileCycles = 16;
/// For each vector that is copied, and more if it is transposed.
constexpr double kCopyCycles = 2;
constexpr double kTransposeCycles = 2.5;
/// For each element of a left operand that is read in place.
constexpr double kFetchCycles = 0.08;
/// For each vector of the result and each sum that is taken of it.
constexpr double kStatisticCycles = 1.3;
/// The rows that a block is priced with where only a call can tell.
constexpr int64_t kShortBlock = 4;

/// How many points from the innermost axis on lie together in all the tensors.
int64_t run_length(const LoopSpace& space, const std::vector<size_t>& order, const std::vector<const Index*>& indices) {
  int64_t run = space.axes[order.back()].estimate();
  for (auto axis = order.rbegin() + 1; axis != order.rend() && holds_for({*axis, order.back(), run}, indices); ++axis)
    run *= space.axes[*axis].estimate();
  return run;
}

/// For loops over `axes` between tensors and a matrix, which is contiguous along one of `contiguous`.
double copy_cycles(const LoopSpace& space, const Machine& machine, const std::vector<bool>& terms,
                   const std::vector<Store>& stores, AxisSet axes, AxisSet contiguous) {
  const std::vector<Access> accesses = accesses_of(space, terms, stores);
  const std::vector<size_t> order = choose_tiling(space, axes, accesses, machine, 1).order;
  std::vector<const Index*> indices = indices_of(space, terms);
  for (const Store& store : stores) indices.push_back(&store.index);
  const bool has_runs =
      std::ranges::any_of(accesses, [&](const Access& access) { return access.index->strides[order.back()] == 1; });
  const int64_t lanes = has_runs ? std::min<int64_t>(run_length(space, order, indices), machine.lanes()) : 2;
  double work = 0;
  for (TermId id = 0; id < terms.size(); ++id) work += terms[id] ? cycles_of(space, space.terms[id]) : 0;
  const double moves = kCopyCycles + (has_axis(contiguous, order.back()) ? 0 : kTransposeCycles);
  return (moves / static_cast<double>(lanes) + work / machine.lanes()) * static_cast<double>(space.points(axes));
}

}  // namespace

ProductCost::ProductCost(const LoopSpace& space, const Machine& machine, const Term& product,
                         const MatmulSchedule& sides)
    : space_(space),
      product_(product),
      lanes_(product_lanes(machine, product)),
      is_depthwise_(sides.is_depthwise),
      products_(static_cast<double>(sides.products.size())) {
  LoopSpace image = space;
  AxisSet left_axes = space.all_axes() & ~(is_depthwise_ ? 0 : sides.columns);
  for (const Overlap& window : sides.windows) {
    fold_overlap(image, window);
    left_axes &= ~axis_bit(window.coarse);
  }
  left_ = copy_cycles(image, machine, space.needed_by({sides.left_term()}), {}, left_axes,
                      is_depthwise_ ? sides.columns : left_axes);
  right_ = copy_cycles(space, machine, space.needed_by({sides.right_term}), {}, space.all_axes() & ~sides.rows,
                       sides.columns);
  std::vector<Store> stores = space.stores;
  std::erase_if(stores, [&](const Store& store) { return store.index.axes() != product.axes; });
  outputs_ =
      copy_cycles(space, machine, epilogue_terms(space, sides, values_of(stores)), stores, product.axes, sides.columns);
  const auto statistics =
      std::ranges::count(space.terms, Term::Kind::kReduce, &Term::kind) - std::ssize(sides.products);
  outputs_ += kStatisticCycles * static_cast<double>(statistics * space.points(product.axes)) / lanes_;
}

double ProductCost::tile_cycles(int rows, int vectors) const {
  const int loads = vectors + rows * (is_depthwise_ ? vectors : 1);
  return std::max({rows * vectors / kFmasPerCycle, loads / kLoadsPerCycle, kFmaLatency}) + kVectorCycles * vectors +
         kRowCycles * rows;
}

/// A block takes one step of each axis that lies outside a dynamic one. If that turns out short, so is the block.
double ProductCost::blocks_along(const Schedule& schedule, AxisSet side) const {
  const std::vector<size_t> axes = only(side, schedule.tiling.order);
  const auto is_dynamic = [&](size_t axis) { return !space_.axes[axis].is_static(); };
  const bool may_be_short = axes.size() > 1 && std::any_of(axes.begin() + 1, axes.end(), is_dynamic);
  return static_cast<double>(may_be_short ? space_.points(side) / kShortBlock
                                          : schedule.block_count(space_, side).estimate());
}

double ProductCost::tiles_along(const Schedule& schedule, AxisSet side, int tile) const {
  const int64_t block = points_in(schedule.block, side);
  const double blocks = static_cast<double>(space_.points(side)) / static_cast<double>(block);
  return std::max(static_cast<double>(ceil_div(space_.points(side), tile)),
                  blocks * static_cast<double>(ceil_div(block, tile)));
}

double ProductCost::cycles(const Schedule& schedule) const {
  const MatmulSchedule& own = *schedule.matmul();
  const int vectors = own.tile_columns / lanes_;
  const double steps = static_cast<double>(space_.points(space_.all_axes() & ~(own.rows | own.columns))) *
                       tiles_along(schedule, own.rows, own.tile_rows) *
                       tiles_along(schedule, own.columns, own.tile_columns);
  const double ends =
      (kTileCycles + own.tile_rows * vectors) / static_cast<double>(points_in(own.piece, product_.reduced));
  return products_ * steps * (tile_cycles(own.tile_rows, vectors) + ends) + moving_cycles(schedule);
}

double ProductCost::moving_cycles(const Schedule& schedule) const {
  using enum MatmulSchedule::Source;
  const MatmulSchedule& own = *schedule.matmul();
  const double left =
      own.left == kPacked ? left_ : kFetchCycles * static_cast<double>(space_.points(space_.all_axes() & ~own.columns));
  const double packings = own.right == kPacked ? blocks_along(schedule, own.rows)
                          : own.right == kKept ? static_cast<double>(space_.points(own.rows)) / kStageTaskRows
                                               : 0;
  return products_ * left * (is_depthwise_ ? 1 : blocks_along(schedule, own.columns)) + right_ * packings +
         (own.sums_in_place ? 0 : products_ * outputs_);
}

/// How well the tiles fit is left out, since fusing does not change that.
double product_cycles(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const Term& product = space.terms[nest.product()];
  const MatmulSchedule& own = *nest.schedule.matmul();
  const auto terms = static_cast<double>(space.points(space.all_axes()) * std::ssize(own.products));
  return terms / product_lanes(nest.machine, product) / kFmasPerCycle +
         ProductCost(space, nest.machine, product, own).moving_cycles(nest.schedule);
}

}  // namespace gkfuse
