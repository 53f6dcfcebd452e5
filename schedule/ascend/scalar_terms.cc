#include "schedule/ascend/scalar_terms.h"

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

bool lacks_instructions(Op op, DType operand, DType result) {
  // By way of float32 it would round twice.
  if (op == Op::kCast && operand == DType::kInt32 && result == DType::kBFloat16) return true;
  if (!is_integer(operand) || !is_integer(result)) return false;
  if (works_on_bits(op)) return true;
  if (byte_size(result) == 1) return op != Op::kMaximum && op != Op::kMinimum && op != Op::kSelect;
  return op == Op::kDiv || op == Op::kFloorDiv || op == Op::kFloorMod || op == Op::kPow || op == Op::kCheckedIndex;
}

/// It moves floats, and converts between them and integers, but does no arithmetic on them.
bool has_scalar_code(const Term& term, DType operand) {
  if (term.kind == Kind::kScan) return false;
  const bool computes = term.kind == Kind::kReduce || (term.kind == Kind::kApply && term.op != Op::kSelect);
  if (!computes || (!is_float(operand) && !is_float(term.dtype))) return true;
  return term.kind == Kind::kApply && term.op == Op::kCast && is_integer(operand) != is_integer(term.dtype) &&
         is_float(operand) != is_float(term.dtype);
}

}  // namespace

bool needs_scalar_unit(const std::vector<Term>& terms, const Term& term, Form form) {
  if (is_only_scalar(term.dtype)) return true;
  const auto varies = [&](TermId id) { return (terms[id].axes & form.axes()) != 0; };
  if (term.kind == Kind::kLoad) return std::ranges::any_of(term.operands, varies);
  if (term.kind == Kind::kChoose) return varies(term.operands[0]);
  if (term.operands.empty()) return false;
  const DType operand = terms[term.operands.back()].dtype;
  return is_only_scalar(operand) || lacks_instructions(term.op, operand, term.dtype);
}

void require_scalar_code(const std::vector<Term>& terms, TermId root) {
  for (const TermId id : scalar_steps(terms, root)) {
    const Term& term = terms[id];
    if (term.dtype == DType::kFloat64 || term.dtype == DType::kComplex64)
      throw Unsupported("the NPU has no {}", to_string(term.dtype));
    const DType operand = term.operands.empty() ? term.dtype : terms[term.operands.back()].dtype;
    if (!has_scalar_code(term, operand)) {
      throw Unsupported("the NPU's scalar unit has no {} of {} to {}", definition(term.op).name, to_string(operand),
                        to_string(term.dtype));
    }
    if (term.kind == Kind::kReduce) require_scalar_code(terms, term.operands[0]);
  }
}

std::vector<TermId> scalar_steps(const std::vector<Term>& terms, TermId root) {
  std::vector<bool> is_needed(root + 1);
  is_needed[root] = true;
  std::vector<TermId> steps;
  for (TermId id = root + 1; id-- > 0;) {
    if (!is_needed[id]) continue;
    steps.push_back(id);
    if (terms[id].kind == Kind::kReduce) continue;
    for (const TermId operand : terms[id].operands) is_needed[operand] = true;
  }
  std::ranges::reverse(steps);
  return steps;
}

double scalar_cycles(const std::vector<Term>& terms, TermId root, const Ints& extents) {
  double cycles = 0;
  for (const TermId id : scalar_steps(terms, root)) {
    const Term& term = terms[id];
    if (term.kind != Kind::kConstant) cycles += term.kind == Kind::kLoad ? kScalarLoadCycles : kScalarCycles;
    if (term.kind != Kind::kReduce) continue;
    double inner = scalar_cycles(terms, term.operands[0], extents) + kScalarCycles;
    for (size_t axis = 0; axis < extents.size(); ++axis)
      inner *= has_axis(term.reduced, axis) ? static_cast<double>(extents[axis]) : 1;
    cycles += inner;
  }
  return cycles;
}

}  // namespace gkfuse::ascend
