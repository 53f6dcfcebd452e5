#include "schedule/ascend/arithmetic.h"

#include "ir/errors.h"
#include "schedule/ascend/math_functions.h"
#include "schedule/ascend/operand_notation.h"

namespace gkfuse::ascend {
namespace {

using enum DType;

constexpr bool is_comparison(Op op) { return op >= Op::kEqual && op <= Op::kGreaterEqual; }

[[noreturn]] void refuse(Op op, DType dtype) {
  throw Unsupported("the NPU has no instructions for {} of {}", definition(op).name, to_string(dtype));
}

Operand of_floats(Op op, const Operand& a, const Operand& b, DType dtype) {
  if (is_comparison(op)) return compare(op, a, b);
  // clang-format off
  switch (op) {
    case Op::kAdd: case Op::kSub: case Op::kMul: case Op::kDiv: case Op::kMaximum: case Op::kMinimum: return binary(op, a, b);
    case Op::kFloor: case Op::kCeil: case Op::kRound: case Op::kTrunc: return to_integer(op, a);
    case Op::kNeg: return -a;
    case Op::kAbs: return magnitude(a);
    case Op::kSqrt: return sqrt(a);
    case Op::kExp: return exp(a);
    case Op::kLog: return log(a);
    case Op::kLog1p: return log1p(a);
    case Op::kTanh: return tanh(a);
    case Op::kErf: return erf(a);
    case Op::kSigmoid: return sigmoid(a);
    case Op::kSin: return sin(a);
    case Op::kCos: return cos(a);
    case Op::kPow: return power(a, b);
    case Op::kACos: return acos(a);
    case Op::kIsNan: return compare(Op::kNotEqual, a, a);
    case Op::kIsInf: return equal(magnitude(a), kInfinity);
    default: refuse(op, dtype);
  }
  // clang-format on
}

/// Integers can be compared only for equality.
Operand of_int32(Op op, const Operand& a, const Operand& b) {
  const auto larger = [&] { return binary(Op::kMaximum, a, b); };
  // clang-format off
  switch (op) {
    case Op::kAdd: case Op::kSub: case Op::kMul: case Op::kMaximum: case Op::kMinimum: return binary(op, a, b);
    case Op::kFloor: case Op::kCeil: case Op::kRound: case Op::kTrunc: return a;
    case Op::kNeg: return -a;
    case Op::kAbs: return binary(Op::kMaximum, a, -a);
    case Op::kEqual: case Op::kNotEqual: return compare(op, a, b);
    case Op::kLess: return compare(Op::kNotEqual, larger(), a);
    case Op::kGreater: return compare(Op::kNotEqual, larger(), b);
    case Op::kLessEqual: return equal(larger(), b);
    case Op::kGreaterEqual: return equal(larger(), a);
    default: refuse(op, kInt32);
  }
  // clang-format on
}

Operand cast(const Operand& x, DType from, DType to) {
  if (from == to) return x;
  if (to == kBool) return compare(Op::kNotEqual, from == kBFloat16 ? convert(x, kFloat32) : x, 0);
  if (from == kBool && held_type(to) == kFloat16) return number(x);
  const Operand wide = convert(number(x), kFloat32);
  if (is_float(to)) return convert(wide, to);
  const Operand whole = convert(wide, kInt32, Op::kTrunc);
  if (to == kInt32) return whole;
  const auto limit = [&](double end) { return static_cast<double>(Scalar::of(to, end).real()); };
  const Operand inside = binary(Op::kMinimum, binary(Op::kMaximum, whole, limit(-kInfinity)), limit(kInfinity));
  return convert(convert(inside, kFloat32), kFloat16);
}

/// Math functions and rounding need float32 inside. The rest is exactly rounded in float16 too.
bool needs_float32(Op op) { return (op >= Op::kFloor && op <= Op::kACos && op != Op::kSqrt) || op == Op::kPow; }

}  // namespace

DType held_type(DType dtype) {
  if (byte_size(dtype) == 1) return kFloat16;
  if (!facts_of(Opcode::kSelect).takes(dtype)) throw Unsupported("the NPU's vector unit has no {}", to_string(dtype));
  return dtype;
}

Operand apply(Op op, const std::vector<Operand>& operands, DType dtype, DType result) {
  const DType held = held_type(result);
  if (op == Op::kCast) return cast(operands[0], dtype, result);
  if (op == Op::kSelect) return select(operands[0], number(operands[1]), number(operands[2]));
  const Operand a = number(operands.front());
  const Operand b = operands.size() == 1 ? a : number(operands.back());
  if (op == Op::kLogicalNot) return equal(a, 0);
  if (op == Op::kLogicalAnd || op == Op::kLogicalOr)
    return binary(op == Op::kLogicalOr ? Op::kMaximum : Op::kMinimum, a, b);
  if (!is_float(dtype) && (op == Op::kIsNan || op == Op::kIsInf)) return a.emitter->constant(held, 0);
  if (dtype == kInt32) return of_int32(op, a, b);

  const DType working = dtype == kBFloat16 || needs_float32(op) ? kFloat32 : a.dtype;
  const Operand left = convert(a, working);
  const Operand value = of_floats(op, left, convert(b, working), dtype);
  return value.dtype == kBool ? value : convert(value, held);
}

}  // namespace gkfuse::ascend
