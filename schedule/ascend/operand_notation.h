// Instructions on tiles, written as formulas. A number on the right takes the type of the tile on the left.
#pragma once

#include <cmath>

#include "schedule/ascend/emitter.h"

namespace gkfuse::ascend {

constexpr double kInfinity = INFINITY;

inline Operand like(const Operand& x, double number) { return x.emitter->constant(x.dtype, number); }
inline Operand like(const Operand& /*x*/, const Operand& other) { return other; }

inline Operand binary(Op op, const Operand& a, const auto& b) { return a.emitter->binary(op, a, like(a, b)); }
inline Operand compare(Op op, const Operand& a, const auto& b) { return a.emitter->compare(op, a, like(a, b)); }

// clang-format off
inline Operand operator+(const Operand& a, const auto& b) { return binary(Op::kAdd, a, b); }
inline Operand operator-(const Operand& a, const auto& b) { return binary(Op::kSub, a, b); }
inline Operand operator*(const Operand& a, const auto& b) { return binary(Op::kMul, a, b); }
inline Operand operator/(const Operand& a, const auto& b) { return binary(Op::kDiv, a, b); }
inline Operand operator-(const Operand& x) { return x * -1; }
inline Operand less(const Operand& a, const auto& b) { return compare(Op::kLess, a, b); }
inline Operand equal(const Operand& a, const auto& b) { return compare(Op::kEqual, a, b); }
inline Operand select(const Operand& truth, const Operand& yes, const auto& no) { return yes.emitter->select(truth, yes, like(yes, no)); }
inline Operand convert(const Operand& x, DType dtype, Op rounding = Op::kRound) { return x.emitter->convert(x, dtype, rounding); }
inline Operand number(const Operand& x) { return x.emitter->as_number(x); }
inline Operand magnitude(const Operand& x) { return x.emitter->unary(Opcode::kAbs, x); }
inline Operand sqrt(const Operand& x) { return x.emitter->unary(Opcode::kSqrt, x); }
inline Operand exp(const Operand& x) { return x.emitter->unary(Opcode::kExp, x); }
inline Operand log(const Operand& x) { return x.emitter->unary(Opcode::kLog, x); }
// clang-format on

}  // namespace gkfuse::ascend
