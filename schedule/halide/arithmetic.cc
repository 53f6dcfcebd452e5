#include "schedule/halide/arithmetic.h"

#include <bit>
#include <cmath>
#include <stdexcept>

#include "ir/reference/scalar_ops.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/intrinsics.h"
#include "schedule/halide/lanes.h"
#include "schedule/halide/vector_math.h"

namespace gkfuse {
namespace {

using Halide::Float;
using Halide::select;
using Halide::UInt;
using hl::make_const;
using hl::make_zero;
namespace vm = vector_math;

Expr as_unsigned(const Expr& x) { return bits_as(UInt(x.type().bits()), x); }

/// On x86 Halide turns `a <= b` into `!(a > b)`, which is true for NaN.
Expr less_equal(const Expr& a, const Expr& b) { return a < b || a == b; }

/// The hardware's maximum gives its second operand for a NaN and for two zeros. Taken both ways round, the results
/// differ only in those cases, and their bits say which it was.
Expr float_extreme(bool wants_larger, const Expr& a, const Expr& b) {
  const auto pick = [&](const Expr& x, const Expr& y) { return select(wants_larger ? x > y : x < y, x, y); };
  for (const auto& [constant, other] : {std::pair(a, b), std::pair(b, a)}) {
    const std::optional<double> number = hl::as_const_float(constant);
    if (!number || std::isnan(*number)) continue;
    return *number == 0 && wants_larger ? select(less_equal(other, constant), constant, other) : pick(constant, other);
  }
  const Expr first = as_unsigned(pick(a, b));
  const Expr second = as_unsigned(pick(b, a));
  const Expr either = bits_as(a.type().element_of(), first | second);
  return wants_larger ? either - bits_as(a.type().element_of(), first ^ second) : either;
}

/// Halide refuses a constant divisor of zero. The product with infinity is the same for every dividend.
Expr divide(const Expr& a, const Expr& b) {
  return hl::is_const_zero(b) ? a * make_const(a.type(), double{INFINITY}) : a / b;
}

Expr float_floor_mod(const Expr& a, const Expr& b) {
  const Expr rest = call_per_lane("fmod", {a, b});
  const Expr zero = make_zero(a.type());
  return select(rest == zero, vm::copy_sign(zero, b), (rest < zero) != (b < zero), rest + b, rest);
}

Expr float64_math(Op op, const Expr& a, const Expr& b) {
  if (op == Op::kPow) return call_per_lane("pow", {a, b});
  if (op == Op::kSigmoid) {
    const Expr small = call_per_lane("exp", {vm::negate(vm::magnitude(a))});
    return select(a < make_zero(a.type()), small, hl::make_one(a.type())) / (small + hl::make_one(a.type()));
  }
  std::string name = definition(op).name;  // The C library's names are ours in lower case.
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return call_per_lane(name, {a});
}

Expr float32_math(Op op, const Expr& a, const Expr& b) {
  // clang-format off
  switch (op) {
    case Op::kExp: return vm::exp(a);
    case Op::kLog: return vm::log(a);
    case Op::kLog1p: return vm::log1p(a);
    case Op::kTanh: return vm::tanh(a);
    case Op::kErf: return vm::erf(a);
    case Op::kSigmoid: return vm::sigmoid(a);
    case Op::kSin: return vm::sin(a);
    case Op::kCos: return vm::cos(a);
    case Op::kPow: return vm::pow(a, b);
    case Op::kACos: return call_per_lane("acosf", {a});
    default: throw std::logic_error("not a math function");
  }
  // clang-format on
}

Expr float_arithmetic(Op op, const Expr& a, const Expr& b, DType dtype) {
  if (is_approximate(op))
    return dtype == DType::kFloat64 ? float64_math(op, a, b) : round_to(dtype, float32_math(op, a, b));
  // clang-format off
  switch (op) {
    case Op::kNeg: return vm::negate(a);
    case Op::kAbs: return vm::magnitude(a);
    case Op::kFloor: return Halide::floor(a);
    case Op::kCeil: return Halide::ceil(a);
    case Op::kRound: return Halide::round(a);
    case Op::kTrunc: return Halide::trunc(a);
    case Op::kMaximum: return float_extreme(true, a, b);
    case Op::kMinimum: return float_extreme(false, a, b);
    case Op::kSqrt: return round_to(dtype, intrinsics::sqrt(a));
    case Op::kAdd: return round_to(dtype, a + b);
    case Op::kSub: return round_to(dtype, a - b);
    case Op::kMul: return round_to(dtype, a * b);
    case Op::kDiv: return round_to(dtype, divide(a, b));
    case Op::kFloorDiv: return round_to(dtype, Halide::floor(divide(converted(Float(64), a), converted(Float(64), b))));
    case Op::kFloorMod: return round_to(dtype, float_floor_mod(converted(Float(64), a), converted(Float(64), b)));
    default: throw std::logic_error("not floating-point arithmetic");
  }
  // clang-format on
}

/// Halide's own division rounds down for a positive divisor, and turns a constant one into a product and a shift.
bool divides_by_constant(Op op, const Expr& divisor) {
  const Halide::Type type = divisor.type();
  const bool rounds_down = op == Op::kFloorDiv || op == Op::kFloorMod || (op == Op::kDiv && type.is_uint());
  return rounds_down && type.is_int_or_uint() && type.bits() <= 32 && hl::is_positive_const(divisor);
}

/// The divisors 0 and -1 would trap, so the hardware never sees them.
Expr integer_division(Op op, const Expr& a, const Expr& b) {
  if (divides_by_constant(op, b)) return op == Op::kFloorMod ? a % b : a / b;
  const Halide::Type type = a.type();
  const Expr zero = make_zero(type);
  const Expr is_minus_one = type.is_int() ? b == make_const(type, -1) : hl::const_false(type.lanes());
  const Expr divisor = select(b == zero || is_minus_one, hl::make_one(type), b);
  const Expr truncated = hl::Call::make(type, hl::Call::div_round_to_zero, {a, divisor}, hl::Call::PureIntrinsic);
  const Expr rest = a - truncated * divisor;
  const Expr rounds_down =
      op != Op::kDiv && type.is_int() ? rest != zero && (rest < zero) != (b < zero) : hl::const_false(type.lanes());
  if (op == Op::kFloorMod) return rest + select(rounds_down, b, zero);
  const Expr negated = bits_as(type.element_of(), as_unsigned(zero) - as_unsigned(a));
  return select(b == zero, zero, is_minus_one, negated, truncated - converted(type.element_of(), rounds_down));
}

Expr integer_power(const Expr& base, const Expr& exponent) {
  Expr square = as_unsigned(base);
  const Expr one = hl::make_one(square.type());
  Expr result = one;
  for (int bit = 0; bit < base.type().bits(); ++bit, square = square * square) {
    result = result * select(((as_unsigned(exponent) >> bit) & one) == one, square, one);
  }
  if (base.type().is_uint()) return result;
  return select(exponent < 0 && base != 1 && base != -1, make_zero(base.type()),
                bits_as(base.type().element_of(), result));
}

/// The hardware would take the count modulo the width.
Expr shifted(Op op, const Expr& x, const Expr& count) {
  const Expr places = as_unsigned(count);
  const Expr most = make_const(places.type(), x.type().bits() - 1);
  const Expr limited = Halide::min(places, most);
  if (op == Op::kRightShift && x.type().is_int()) return x >> limited;
  const Expr bits = op == Op::kLeftShift ? as_unsigned(x) << limited : x >> limited;
  return select(most < places, make_zero(x.type()), bits_as(x.type().element_of(), bits));
}

Expr integer_arithmetic(Op op, const Expr& a, const Expr& b) {
  // Halide's signed integers must not overflow, and its unsigned ones wrap.
  const auto wrapped = [&](const Expr& bits) { return bits_as(a.type().element_of(), bits); };
  Expr negated = wrapped(as_unsigned(make_zero(a.type())) - as_unsigned(a));
  // clang-format off
  switch (op) {
    case Op::kNeg: return negated;
    case Op::kAbs: return select(a < make_zero(a.type()), negated, a);
    case Op::kFloor: case Op::kCeil: case Op::kRound: case Op::kTrunc: return a;
    case Op::kMaximum: return Halide::max(a, b);
    case Op::kMinimum: return Halide::min(a, b);
    case Op::kAdd: return wrapped(as_unsigned(a) + as_unsigned(b));
    case Op::kSub: return wrapped(as_unsigned(a) - as_unsigned(b));
    case Op::kMul: return wrapped(as_unsigned(a) * as_unsigned(b));
    case Op::kDiv: case Op::kFloorDiv: case Op::kFloorMod: return integer_division(op, a, b);
    case Op::kPow: return integer_power(a, b);
    case Op::kBitwiseAnd: return a & b;
    case Op::kBitwiseOr: return a | b;
    case Op::kBitwiseXor: return a ^ b;
    case Op::kLeftShift: case Op::kRightShift: return shifted(op, a, b);
    default: throw std::logic_error("not integer arithmetic");
  }
  // clang-format on
}

Expr meaning(Op op, const std::vector<Expr>& operands, DType dtype, DType result) {
  const bool orders_booleans = dtype == DType::kBool && op >= Op::kLess && op <= Op::kGreaterEqual;
  const Expr a = orders_booleans ? converted(UInt(8), operands.front()) : operands.front();
  const Expr b = orders_booleans ? converted(UInt(8), operands.back()) : operands.back();
  // clang-format off
  switch (op) {
    case Op::kCast: return convert(a, dtype, result);
    case Op::kIsNan: return !(a == a);
    case Op::kIsInf: return is_float(dtype) ? vm::magnitude(a) == make_const(a.type(), double{INFINITY}) : hl::const_false(lane_count(a));
    case Op::kLogicalNot: return !a;
    case Op::kLogicalAnd: return a && b;
    case Op::kLogicalOr: return a || b;
    case Op::kEqual: return a == b;
    case Op::kNotEqual: return !(a == b);
    case Op::kLess: return a < b;
    case Op::kLessEqual: return less_equal(a, b);
    case Op::kGreater: return b < a;
    case Op::kGreaterEqual: return less_equal(b, a);
    case Op::kSelect: return select(a, operands[1], b);
    case Op::kCReal: return bits_as(Float(32), converted(UInt(32), a));
    case Op::kCImag: return bits_as(Float(32), converted(UInt(32), a >> 32));
    case Op::kComplex: return converted(UInt(64), as_unsigned(a)) | converted(UInt(64), as_unsigned(b)) << 32;
    default: break;
  }
  // clang-format on
  if (dtype == DType::kBool) return op == Op::kMaximum ? a || b : a && b;
  return is_float(dtype) ? float_arithmetic(op, a, b, dtype) : integer_arithmetic(op, a, b);
}

}  // namespace

Expr apply(const Machine& machine, Op op, const std::vector<Expr>& operands, DType dtype, DType result) {
  const int lanes = lane_count(operands[0]);
  // A math function is a long chain, so its registers take each step together, which keeps several in flight.
  if (is_approximate(op) && lanes % machine.lanes() == 0)
    return hl::common_subexpression_elimination(meaning(op, operands, dtype, result));
  // A register holds more narrow integers than floats, and their division needs no mask.
  if (divides_by_constant(op, operands.back()) && lanes % machine.lanes() == 0)
    return meaning(op, operands, dtype, result);
  // Otherwise one register at a time. On a wider vector LLVM packs the masks of comparisons, only to unpack them again.
  // It does the same if it sees that it can compare in float16.
  const bool compares = result == DType::kBool || op == Op::kMaximum || op == Op::kMinimum;
  const bool hides_float16 = compares && dtype == DType::kFloat16 && machine.isa == Machine::Isa::kAvx2;
  std::vector<Expr> registers;
  for (int first = 0; first < lanes; first += machine.lanes()) {
    // A ragged register repeats its last lane, because LLVM's optimiser can abort on a vector that it must split.
    const int used = std::min(machine.lanes(), lanes - first);
    const bool is_lone = used == 1 && lanes > 1;
    std::vector<int> picks(is_lone ? 2 : std::bit_ceil<unsigned>(used));
    for (int lane = 0; lane < std::ssize(picks); ++lane) picks[lane] = first + std::min(lane, used - 1);
    std::vector<Expr> parts = operands;
    for (Expr& part : parts) {
      part = shuffle({part}, picks);
      if (hides_float16 && !hl::is_const(part)) part = intrinsics::opaque(part);
    }
    // It can also abort on a scalar that is joined to vectors.
    registers.push_back(
        slice(hl::common_subexpression_elimination(meaning(op, parts, dtype, result)), 0, is_lone ? 2 : used));
  }
  return slice(concatenate(registers), 0, lanes);
}

}  // namespace gkfuse
