#include "schedule/halide/accumulator.h"

#include "schedule/halide/conversion.h"

namespace gkfuse {
namespace {

/// An extreme of floats that heeds NaN and the sign of zero takes five instructions, and one of integers takes one. So
/// each float32 gets a rank: an int32 of the same order, shifted so that the NaNs of the losing sign wrap round and
/// win.
bool runs_on_ranks(const Term& reduction) {
  return reduction.dtype == DType::kFloat32 && (reduction.op == Op::kMaximum || reduction.op == Op::kMinimum);
}

Expr rank_shift(const Term& reduction, const Expr& like) {
  constexpr uint32_t kNansOfOneSign = (1U << 23) - 1;
  return hl::make_const(like.type(), uint64_t{reduction.op == Op::kMaximum ? -kNansOfOneSign : kNansOfOneSign});
}

/// Reverses the order of the negative numbers. It is its own inverse.
Expr mirrored(const Expr& bits) {
  return bits ^ (bits_as(Halide::UInt(32), bits_as(Halide::Int(32), bits) >> 31) >> 1);
}

Combiner running_combiner(const LoopSpace& space, const Term& reduction, bool is_wide) {
  if (runs_on_ranks(reduction)) return {reduction.op, {DType::kInt32}};
  if (is_wide && is_float_sum(reduction)) return {Op::kAdd, {DType::kFloat64}};
  if (reduction.dtype != DType::kBool) return Combiner::of(space, reduction);
  // Booleans run as words, which is what a comparison leaves in a register.
  const bool needs_all = reduction.op == Op::kLogicalAnd || reduction.op == Op::kMinimum;
  return {needs_all ? Op::kMinimum : Op::kMaximum, {DType::kUInt32}};
}

}  // namespace

Accumulator::Accumulator(Scope& scope, const Term& reduction, Lanes lanes, bool is_wide)
    : reduction_(reduction), combiner_(running_combiner(scope.space(), reduction, is_wide)), lanes_(std::move(lanes)) {
  for (size_t i = 0; i < combiner_.dtypes.size(); ++i) {
    names_.push_back(scope.allocate(register_type(combiner_.dtypes[i]), lane_count(lanes_)));
    scope.add(store(names_[i], position(0), literal(combiner_.identity(i), lane_count(lanes_))));
  }
}

void Accumulator::add(Scope& tile) const {
  const AxisSet domain = reduction_.axes | reduction_.reduced;
  Carried values = carried_by(tile, reduction_, domain);
  if (runs_on_ranks(reduction_)) {
    const Expr bits = bits_as(Halide::UInt(32), values[0]);
    values[0] = bits_as(Halide::Int(32), mirrored(bits) + rank_shift(reduction_, bits));
  } else {
    values.back() = convert(values.back(), reduction_.dtype, combiner_.dtypes.back());
  }
  values = combiner_.masked(tile, values, tile.lanes(domain));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = tile.bind(pad_tile(values[i], tile.lanes(domain), lanes_, literal(combiner_.identity(i))));
  combine(tile, values, goes_in_order(tile.space(), reduction_));
}

void Accumulator::absorb(Scope& scope, const Accumulator& other, AxisSet axes) const {
  Carried values = other.combiner_.folded(scope, other.read(scope), other.lanes_, axes);
  values[0] = scope.bind(convert(values[0], other.combiner_.dtypes[0], combiner_.dtypes[0]));
  combine(scope, values);
}

Carried Accumulator::results(Scope& scope, AxisSet folded) const {
  Carried values = folded == 0 ? read(scope) : combiner_.folded(scope, read(scope), lanes_, folded);
  if (runs_on_ranks(reduction_)) {
    const Expr rank = bits_as(Halide::UInt(32), values[0]);
    return {scope.bind(bits_as(Halide::Float(32), mirrored(scope.bind(rank - rank_shift(reduction_, rank)))))};
  }
  values.back() = scope.bind(convert(values.back(), combiner_.dtypes.back(), reduction_.dtype));
  return values;
}

Carried Accumulator::read(Scope& scope) const {
  Carried values;
  for (size_t i = 0; i < names_.size(); ++i) {
    values.push_back(
        scope.bind(load(names_[i], register_type(combiner_.dtypes[i]), run_of(position(0), lane_count(lanes_)))));
  }
  return values;
}

void Accumulator::combine(Scope& scope, const Carried& values, bool are_later) const {
  const Carried sums = combiner_.combined(scope, read(scope), values, are_later);
  for (size_t i = 0; i < names_.size(); ++i) scope.add(store(names_[i], position(0), sums[i]));
}

Lanes lanes_of_sweep(const Scope& row, const Tiling& tiling, AxisSet swept) {
  Lanes lanes;
  for (const size_t axis : tiling.order) {
    lanes.push_back(
        {axis, has_axis(swept, axis) ? static_cast<int>(tiling.tile[axis]) : lane_count(row.lanes(axis_bit(axis)))});
  }
  return lanes;
}

}  // namespace gkfuse
