#include "backends/ascend/scalar_unit.h"

#include <cstring>

#include "ir/errors.h"
#include "ir/reduction.h"
#include "ir/reference/scalar_ops.h"
#include "schedule/ascend/scalar_terms.h"

namespace gkfuse::ascend {

Scalar ScalarUnit::evaluate(TermId root, const Ints& point) {
  for (const TermId id : scalar_steps(nest_.terms, root)) values_[id] = compute(nest_.terms[id], point);
  return values_[root];
}

int64_t ScalarUnit::looked_up(const Index& index, const Ints& point) {
  for (const Index::Lookup& lookup : index.lookups) evaluate(lookup.term, point);
  return position({0, Shape(point.size()), index.lookups}, point);
}

/// An index that is far out of range wraps.
int64_t ScalarUnit::position(const Index& index, const Ints& point) const {
  uint64_t sum = sizing_.position(index, point);
  for (const auto& [term, stride] : index.lookups) sum += values_[term].bits * sizing_.number(stride);
  return static_cast<int64_t>(sum);
}

Scalar ScalarUnit::compute(const Term& term, const Ints& point) {
  using enum Term::Kind;
  if (term.kind == kConstant) return term.constant;
  if (term.kind == kIndex) return Scalar::wrap(term.dtype, position(term.index, point));
  if (term.kind == kLoad) {
    Scalar element{term.dtype};
    const int64_t place = position(term.index, point);
    const bool is_inside = place >= 0 && place < sizing_.number(nest_.buffers[term.buffer].size);
    ensure(is_inside || term.may_stray, "the scalar unit guards each load that can leave its buffer");
    if (is_inside)
      std::memcpy(&element.bits, buffers_[term.buffer] + place * byte_size(term.dtype), byte_size(term.dtype));
    if (term.dtype == DType::kBool) element.bits = element.bits != 0 ? 1 : 0;
    return element;
  }
  if (term.kind == kReduce) {
    Ints inner = point;
    Scalar total = identity_of(term.op, term.dtype);
    reduce(term, 0, inner, total);
    return total;
  }
  ScalarOperands operands;
  for (size_t i = 0; i < term.operands.size(); ++i) operands[i] = values_[term.operands[i]];
  if (term.op != Op::kCheckedIndex)
    return gkfuse::evaluate(term.kind == kChoose ? Op::kSelect : term.op, term.dtype, operands);
  if (operands[0].bits == 0) *buffers_[*nest_.status] = std::byte{1};
  return operands[1];
}

void ScalarUnit::reduce(const Term& term, size_t axis, Ints& point, Scalar& total) const {
  if (axis == point.size()) {
    const Scalar element = ScalarUnit(nest_, sizing_, buffers_).evaluate(term.operands[0], point);
    total = gkfuse::evaluate(term.op, term.dtype, {total, element});
  } else if (has_axis(term.reduced, axis)) {
    for (point[axis] = 0; point[axis] < sizing_.extents[axis]; ++point[axis]) reduce(term, axis + 1, point, total);
  } else {
    reduce(term, axis + 1, point, total);
  }
}

}  // namespace gkfuse::ascend
