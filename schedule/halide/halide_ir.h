// The part of Halide's statement IR that kernels are built from. It is not Halide's stable interface, which is why
// the version is pinned.
#pragma once

#include <Halide.h>

#include <string>

#include "ir/extent.h"

namespace gkfuse {

namespace hl = Halide::Internal;
using Halide::Expr;
using hl::Stmt;

inline int lane_count(const Expr& x) { return x.type().lanes(); }

/// Positions are int64, so that no tensor is too large.
inline Expr position(const Extent& extent) {
  const auto number = [](int64_t value) { return hl::make_const(Halide::Int(64), value); };
  return extent.fold(
      number, [](const std::string& symbol) { return hl::Variable::make(Halide::Int(64), symbol); },
      [&](const Expr& dividend, int64_t divisor) {
        return Halide::div_round_to_zero(dividend + number(divisor - 1), number(divisor));
      },
      [&](const Expr& operand) { return Halide::max(operand, number(0)); });
}

inline Expr splat(const Expr& scalar, int lanes) { return lanes == 1 ? scalar : hl::Broadcast::make(scalar, lanes); }

/// The same bits as elements of another type of the same width.
inline Expr bits_as(Halide::Type element, const Expr& x) {
  return Halide::reinterpret(element.with_lanes(lane_count(x)), x);
}

/// A cast node as it is. Halide's own `cast` would fold constants under its relaxed rules.
inline Expr converted(Halide::Type element, const Expr& x) {
  return x.type().element_of() == element ? x : hl::Cast::make(element.with_lanes(lane_count(x)), x);
}

inline Expr run_of(const Expr& start, int lanes) {
  return lanes == 1 ? start : hl::Ramp::make(start, position(1), lanes);
}

/// Accesses to buffers of different names never alias, so an update in place must use one name for both. With a
/// `mask`, the other lanes touch no memory, and read as 0.
inline Expr load(const std::string& buffer, Halide::Type element, const Expr& positions, const Expr& mask = {}) {
  const Halide::Type type = element.with_lanes(lane_count(positions));
  Expr value =
      hl::Load::make(type, buffer, positions, {}, {}, mask.defined() ? mask : hl::const_true(type.lanes()), {});
  return mask.defined() ? Halide::select(mask, value, hl::make_zero(type)) : value;
}

inline Stmt store(const std::string& buffer, const Expr& start, const Expr& value, const Expr& mask = {}) {
  const int lanes = lane_count(value);
  return hl::Store::make(buffer, value, run_of(start, lanes), {}, mask.defined() ? mask : hl::const_true(lanes), {});
}

/// The address that lies `bytes` from the start of a buffer, as a number.
inline Expr byte_address(const std::string& buffer, const Expr& bytes) {
  return Halide::reinterpret(Halide::UInt(64), hl::Variable::make(Halide::Handle(), buffer)) +
         bits_as(Halide::UInt(64), bytes);
}

/// Evaluates only one side. The condition is a scalar.
inline Expr branch(const Expr& condition, const Expr& yes, const Expr& no) {
  return hl::Call::make(yes.type(), hl::Call::if_then_else, {condition, yes, no}, hl::Call::PureIntrinsic);
}

inline Expr any_lane(const Expr& mask) {
  return lane_count(mask) == 1 ? mask : hl::VectorReduce::make(hl::VectorReduce::Or, mask, 1);
}

/// Calls a pure C function on each lane.
inline Expr call_per_lane(const std::string& function, const std::vector<Expr>& arguments) {
  return hl::Call::make(arguments[0].type(), function, arguments, hl::Call::PureExtern);
}

}  // namespace gkfuse
