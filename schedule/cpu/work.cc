#include "schedule/cpu/work.h"

#include <algorithm>

#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

constexpr double kSimple = 0.4;
constexpr double kKeepingPlace = 3;
constexpr double kDivide = 3.5;
constexpr double kHalfRounding = 2;
constexpr double kVectorMath = 10;
constexpr double kWideVectorMath = 50;
/// Eight calls of the C library, or eight integer divisions.
constexpr double kScalarLoop = 150;

double cycles_of(Op op, DType dtype) {
  const bool divides = op == Op::kDiv || op == Op::kFloorDiv || op == Op::kFloorMod;
  if (!is_float(dtype)) return divides || op == Op::kPow ? kScalarLoop : kSimple;
  if (op == Op::kFloorMod || op == Op::kACos || (is_approximate(op) && dtype == DType::kFloat64)) return kScalarLoop;
  if (op == Op::kPow || op == Op::kSin || op == Op::kCos) return kWideVectorMath;
  if (is_approximate(op)) return kVectorMath;
  return divides || op == Op::kSqrt ? kDivide : kSimple;
}

}  // namespace

DType working_type(const LoopSpace& space, const Term& term) {
  const auto is_mask = [&](TermId id) {
    const Term* source = &space.terms[id];
    while (source->kind == Term::Kind::kApply && source->op == Op::kCast && source->dtype != DType::kBool) {
      source = &space.terms[source->operands[0]];
    }
    return source->dtype == DType::kBool;
  };
  const DType dtype = space.terms[term.operands.back()].dtype;
  return term.op == Op::kMul && std::ranges::any_of(term.operands, is_mask) ? widened(dtype) : dtype;
}

double cycles_of(const LoopSpace& space, const Term& term) {
  if (term.kind == Term::Kind::kConstant) return 0;
  if (term.kind == Term::Kind::kReduce && term.operands.size() > 1) return kKeepingPlace;
  if (term.kind != Term::Kind::kApply) return kSimple;
  // A half-precision value is already float32 in its register.
  if (term.op == Op::kCast && widened(space.terms[term.operands[0]].dtype) == term.dtype) return 0;
  return cycles_of(term.op, term.dtype) + (is_half(term.dtype) ? kHalfRounding : 0);
}

}  // namespace gkfuse
