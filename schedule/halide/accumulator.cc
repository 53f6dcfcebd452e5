#include "schedule/halide/accumulator.h"

#include "ir/reduction.h"
#include "schedule/halide/arithmetic.h"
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

// Booleans run as words, which is what a comparison leaves in a register.
DType running_type(const Term& reduction) {
  if (runs_on_ranks(reduction)) return DType::kInt32;
  return reduction.dtype == DType::kBool ? DType::kUInt32 : reduction.dtype;
}

Op running_op(const Term& reduction) {
  if (reduction.op == Op::kLogicalAnd) return Op::kMinimum;
  return reduction.op == Op::kLogicalOr ? Op::kMaximum : reduction.op;
}

}  // namespace

Accumulator::Accumulator(Scope& scope, const Term& reduction, Lanes lanes, bool is_wide)
    : reduction_(reduction),
      op_(running_op(reduction)),
      dtype_(is_wide && is_float_sum(reduction) ? DType::kFloat64 : running_type(reduction)),
      lanes_(std::move(lanes)),
      name_(scope.allocate(register_type(dtype_), lane_count(lanes_))) {
  scope.add(store(name_, position(0), literal(identity_of(op_, dtype_), lane_count(lanes_))));
}

void Accumulator::add(Scope& scope, const Expr& value, const Lanes& lanes) const {
  const auto rank = [&] {
    const Expr bits = bits_as(Halide::UInt(32), value);
    return bits_as(Halide::Int(32), mirrored(bits) + rank_shift(reduction_, bits));
  };
  const Expr running = runs_on_ranks(reduction_) ? rank() : convert(value, reduction_.dtype, dtype_);
  const Scalar identity = identity_of(op_, dtype_);
  combine(scope, pad_tile(masked(scope, running, lanes, identity), lanes, lanes_, literal(identity)));
}

void Accumulator::absorb(Scope& scope, const Accumulator& other, AxisSet axes) const {
  combine(scope,
          convert(fold_lanes(scope, op_, other.dtype_, other.read(scope), other.lanes_, axes), other.dtype_, dtype_));
}

Expr Accumulator::result(Scope& scope) const {
  if (!runs_on_ranks(reduction_)) return scope.bind(convert(read(scope), dtype_, reduction_.dtype));
  const Expr rank = bits_as(Halide::UInt(32), read(scope));
  return scope.bind(bits_as(Halide::Float(32), mirrored(scope.bind(rank - rank_shift(reduction_, rank)))));
}

Expr Accumulator::read(Scope& scope) const {
  return scope.bind(load(name_, register_type(dtype_), run_of(position(0), lane_count(lanes_))));
}

void Accumulator::combine(Scope& scope, const Expr& running) const {
  scope.add(store(name_, position(0), apply(scope.machine(), op_, {read(scope), scope.bind(running)}, dtype_, dtype_)));
}

Expr masked(Scope& scope, const Expr& value, const Lanes& lanes, Scalar identity) {
  const Expr mask = scope.mask(lanes, 0, lane_count(lanes));
  return scope.bind(mask.defined() ? Halide::select(mask, value, literal(identity, lane_count(lanes))) : value);
}

Expr fold_lanes(Scope& scope, Op op, DType dtype, const Expr& value, const Lanes& lanes, AxisSet axes) {
  return scope.bind(fold(value, lanes, axes, [&](const Expr& a, const Expr& b) {
    return scope.bind(apply(scope.machine(), op, {scope.bind(a), scope.bind(b)}, dtype, dtype));
  }));
}

}  // namespace gkfuse
