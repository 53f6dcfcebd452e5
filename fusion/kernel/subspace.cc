#include "fusion/kernel/subspace.h"

#include <algorithm>
#include <functional>

#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

Term folded(Term term, const std::vector<Term>& earlier) {
  const auto constant = [&](Scalar scalar) {
    return Term{.kind = Kind::kConstant, .dtype = term.dtype, .constant = scalar};
  };
  if (term.kind == Kind::kIndex && term.index.axes() == 0 && term.index.lookups.empty() &&
      term.index.offset.is_static()) {
    return constant(Scalar::wrap(term.dtype, term.index.offset.value()));
  }
  if (term.kind != Kind::kApply) return term;
  ScalarOperands operands;
  for (size_t i = 0; i < term.operands.size(); ++i) {
    if (earlier[term.operands[i]].kind != Kind::kConstant) return term;
    operands[i] = earlier[term.operands[i]].constant;
  }
  return constant(evaluate(term.op, term.dtype, operands));
}

}  // namespace

LoopSpace tidied(const LoopSpace& space) {
  LoopSpace tidy{.axes = space.axes, .buffers = space.buffers, .stores = space.stores};
  const auto drop_unit_axes = [&](Index& index) {
    for (size_t axis = 0; axis < index.strides.size(); ++axis) {
      if (space.axes[axis] == 1) index.strides[axis] = 0;
    }
  };
  AxisSet used = 0;
  std::vector<std::optional<TermId>> mapped(space.terms.size());
  const std::function<TermId(TermId)> copy = [&](TermId id) {
    if (mapped[id]) return *mapped[id];
    Term term = space.terms[id];
    drop_unit_axes(term.index);
    for (TermId& operand : term.operands) operand = copy(operand);
    for (Index::Lookup& lookup : term.index.lookups) lookup.term = copy(lookup.term);
    if (term.kind != Kind::kReduce) term.axes = 0;
    used |= term.reduced | term.index.axes();
    return *(mapped[id] = tidy.add(folded(std::move(term), tidy.terms)));
  };
  for (Store& store : tidy.stores) {
    drop_unit_axes(store.index);
    store.value = copy(store.value);
    for (Index::Lookup& lookup : store.index.lookups) lookup.term = copy(lookup.term);
    used |= store.index.axes();
  }
  for (size_t axis = tidy.axes.size(); axis-- > 0;) {
    if (!has_axis(used, axis)) remove_axis(tidy, axis);
  }
  merge_axes(tidy);
  return tidy;
}

std::vector<size_t> by_stride(AxisSet set, const Index& index) {
  std::vector<size_t> order;
  for (size_t axis = 0; set >> axis != 0; ++axis) {
    if (has_axis(set, axis)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) { return index.strides[axis].estimate(); });
  return order;
}

Term add_workspace(LoopSpace& space, DType dtype, const std::vector<size_t>& order) {
  Index index = Index::zero(space.axes.size());
  Extent size = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis)
    index.strides[*axis] = std::exchange(size, size * space.axes[*axis]);
  space.buffers.push_back({dtype, size});
  return {
      .kind = Kind::kLoad, .dtype = dtype, .buffer = static_cast<BufferId>(space.buffers.size() - 1), .index = index};
}

}  // namespace gkfuse
