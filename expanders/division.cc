#include "expanders/division.h"

#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

Value true_divide(Value x, Value y) {
  if (is_float(x.dtype()) && is_float(y.dtype())) return x / y;
  const bool is_double = x.dtype() == DType::kFloat64 || y.dtype() == DType::kFloat64;
  const DType dtype = is_double ? DType::kFloat64 : DType::kFloat32;
  return cast(x, dtype) / cast(y, dtype);
}

/// A floor jumps, so an integer beside a float must not be rounded to float32 first.
DType type_for_floor(DType x, DType y) {
  if (x == y) return x == DType::kBool ? DType::kInt8 : x;
  if (is_float(x) != is_float(y)) return DType::kFloat64;
  if (x == DType::kBool || y == DType::kBool) return x == DType::kBool ? y : x;
  throw BadInput("expected operands of one type, found {} and {}", to_string(x), to_string(y));
}

/// The rounded x / y can be a whole number that the true quotient does not reach, as in 1 / 0.1. So this takes the
/// exact remainder away first, which leaves a quotient within rounding of a whole number.
Value floor_divide_floats(Value x, Value y) {
  const Value rest = binary(Op::kFloorMod, abs(x), abs(y));
  const Value times = (abs(x) - rest) / abs(y);
  const Value near_whole = select(equal(x < 0, y < 0), times, -times - cast(rest > 0, x.dtype()));
  const Value below = floor(near_whole);
  const Value whole = select(near_whole - below > 0.5, below + 1, below);
  // The plain quotient has the sign for a zero, and the infinity for a divisor of zero.
  const Value plain = x / y;
  return select(equal(y, 0), plain, select(equal(whole, 0), plain * 0, whole));
}

Value floor_divide_tensors(Value x, Value y) {
  const DType dtype = type_for_floor(x.dtype(), y.dtype());
  if (!is_float(dtype)) return binary(Op::kFloorDiv, cast(x, dtype), cast(y, dtype));
  return cast(floor_divide_floats(cast(x, widened(dtype)), cast(y, widened(dtype))), dtype);
}

Value floor_remainder(Value x, Value y) {
  const DType dtype = type_for_floor(x.dtype(), y.dtype());
  return binary(Op::kFloorMod, cast(x, dtype), cast(y, dtype));
}

}  // namespace

const OpDef& true_divide_op() {
  static const OpDef op{.name = "TrueDivide",
                        .operands = {"x", "y"},
                        .formula = formula(true_divide),
                        .widens = false,
                        .note = "`x / y`. Integers and booleans give float32, or float64 beside that."};
  return op;
}

const OpDef& floor_divide_op() {
  static const OpDef op{.name = "FloorDivide",
                        .operands = {"x", "y"},
                        .formula = formula(floor_divide_tensors),
                        .widens = false,
                        .note = "`x // y`, as in numpy. An integer beside a float gives float64."};
  return op;
}

const OpDef& remainder_op() {
  static const OpDef op{.name = "Remainder",
                        .operands = {"x", "y"},
                        .formula = formula(floor_remainder),
                        .widens = false,
                        .note = "`x % y`: FloorMod, with the types of FloorDivide."};
  return op;
}

std::vector<OpDef> division_ops() { return {true_divide_op(), floor_divide_op(), remainder_op()}; }

std::optional<DType> type_of_number_beside_integers(const OpDef& op, bool is_real) {
  if (!op.text.empty()) return std::nullopt;
  if (op.name == true_divide_op().name) return DType::kFloat32;
  if (is_real && (op.name == floor_divide_op().name || op.name == remainder_op().name)) return DType::kFloat64;
  return std::nullopt;
}

double floor_divide(double x, double y) {
  const double rest = std::fmod(x, y);
  const double near_whole = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
  const double below = std::floor(near_whole);
  const double whole = near_whole - below > 0.5 ? below + 1 : below;
  return whole == 0 ? std::copysign(0.0, x / y) : whole;
}

}  // namespace gkfuse
