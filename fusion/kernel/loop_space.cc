#include "fusion/kernel/loop_space.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gkfuse {
namespace {

bool travel_together(const LoopSpace& space, size_t outer, size_t inner) {
  const auto is_dense = [&](const Index& index) {
    return index.strides.empty() || index.strides[outer] == index.strides[inner] * space.axes[inner];
  };
  const auto has_both_or_neither = [&](AxisSet set) { return has_axis(set, outer) == has_axis(set, inner); };
  return std::ranges::all_of(space.stores, is_dense, &Store::index) &&
         std::ranges::all_of(space.terms, [&](const Term& term) {
           return is_dense(term.index) && has_both_or_neither(term.axes) && has_both_or_neither(term.reduced);
         });
}

bool merge_one_pair(LoopSpace& space) {
  for (size_t outer = 0; outer < space.axes.size(); ++outer) {
    for (size_t inner = 0; inner < space.axes.size(); ++inner) {
      if (outer == inner || !travel_together(space, outer, inner)) continue;
      space.axes[inner] = space.axes[inner] * space.axes[outer];
      remove_axis(space, outer);
      return true;
    }
  }
  return false;
}

std::string index_text(const Index& index) {
  std::vector<std::string> parts;
  const auto add = [&](const Extent& stride, const std::string& name) {
    if (stride != 0) parts.push_back(stride == 1 ? name : to_string(stride) + "*" + name);
  };
  for (size_t axis = 0; axis < index.strides.size(); ++axis) add(index.strides[axis], fmt::format("a{}", axis));
  for (const Index::Lookup& lookup : index.lookups) add(lookup.stride, fmt::format("t{}", lookup.term));
  if (index.offset != 0 || parts.empty()) parts.push_back(to_string(index.offset));
  return fmt::to_string(fmt::join(parts, " + "));
}

std::string term_text(const Term& term) {
  const std::string operands = fmt::format("(t{})", fmt::join(term.operands, ", t"));
  std::string over;
  for (size_t axis = 0; term.reduced >> axis != 0; ++axis) {
    if (has_axis(term.reduced, axis)) over += fmt::format(" a{}", axis);
  }
  // clang-format off
  switch (term.kind) {
    case Term::Kind::kConstant: return to_string(term.constant);
    case Term::Kind::kLoad: return fmt::format("b{}[{}]", term.buffer, index_text(term.index));
    case Term::Kind::kIndex: return index_text(term.index);
    case Term::Kind::kApply: return definition(term.op).name + operands;
    case Term::Kind::kChoose: return "Choose" + operands;
    case Term::Kind::kScan: return "Running" + definition(term.op).name + operands + " along" + over;
    case Term::Kind::kReduce: return definition(term.op).name + operands + " over" + over;
  }
  // clang-format on
  return "";
}

}  // namespace

Extent LoopSpace::count(AxisSet set) const {
  Extent product = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (has_axis(set, axis)) product = product * axes[axis];
  }
  return product;
}

TermId LoopSpace::add(Term term) {
  if (term.kind == Term::Kind::kLoad || term.kind == Term::Kind::kIndex) {
    term.axes = term.index.axes();
    term.operands.clear();
    for (const Index::Lookup& lookup : term.index.lookups) term.operands.push_back(lookup.term);
  }
  if (term.kind != Term::Kind::kReduce) {
    for (const TermId operand : term.operands) term.axes |= terms[operand].axes;
    term.axes |= term.reduced;
  }
  terms.push_back(std::move(term));
  return static_cast<TermId>(terms.size() - 1);
}

std::vector<bool> LoopSpace::needed_by(const std::vector<TermId>& roots, const std::vector<bool>& stop) const {
  std::vector<bool> needed(terms.size());
  for (const TermId root : roots) needed[root] = true;
  for (size_t id = terms.size(); id-- > 0;) {
    if (!needed[id] || (!stop.empty() && stop[id])) continue;
    for (const TermId operand : terms[id].operands) needed[operand] = true;
  }
  return needed;
}

std::vector<TermId> values_of(const std::vector<Store>& stores) {
  std::vector<TermId> values;
  for (const Store& store : stores) {
    values.push_back(store.value);
    for (const Index::Lookup& lookup : store.index.lookups) values.push_back(lookup.term);
  }
  return values;
}

AxisSet operand_axes(const LoopSpace& space, const Term& contraction, size_t side) {
  return space.terms[space.terms[contraction.operands[0]].operands[side]].axes & contraction.axes;
}

bool is_matmul(const LoopSpace& space, const Term& term) {
  if (!term.is_contraction || !is_float(term.dtype)) return false;
  const AxisSet a = operand_axes(space, term, 0);
  const AxisSet b = operand_axes(space, term, 1);
  return !is_subset(a, b) && !is_subset(b, a);
}

std::vector<size_t> reduction_depths(const LoopSpace& space) {
  std::vector<size_t> depths;
  for (const Term& term : space.terms) {
    size_t deepest = 0;
    for (const TermId operand : term.operands) deepest = std::max(deepest, depths[operand]);
    depths.push_back(deepest + (term.kind == Term::Kind::kReduce ? 1 : 0));
  }
  return depths;
}

bool moves_data(const LoopSpace& space) {
  const Index& written = space.stores[0].index;
  return std::ranges::any_of(space.terms, [&](const Term& term) {
    if (term.kind != Term::Kind::kLoad) return term.kind == Term::Kind::kChoose;
    const bool is_reordered = term.axes == space.all_axes() && term.index != written && written.axes() == term.axes;
    return is_reordered || space.points(term.axes) != space.buffers[term.buffer].size.estimate();
  });
}

bool reads_replaced(const LoopSpace& space, const std::vector<bool>& terms, const Store& store, bool is_in_same_loops) {
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    const bool reads_it = terms[id] && term.kind == Term::Kind::kLoad && term.buffer == store.buffer;
    if (reads_it && !(is_in_same_loops && term.index == store.index)) return true;
  }
  return false;
}

void for_each_index(LoopSpace& space, const std::function<void(Index&)>& change) {
  for (Term& term : space.terms) {
    if (term.kind == Term::Kind::kLoad || term.kind == Term::Kind::kIndex) change(term.index);
  }
  for (Store& store : space.stores) change(store.index);
}

void split_axis(LoopSpace& space, size_t axis, const Extent& inner) {
  const AxisSet added = axis_bit(space.axes.size());
  space.axes.push_back(*std::exchange(space.axes[axis], inner).divided_by(inner));
  for_each_index(space, [&](Index& index) { index.strides.push_back(index.strides[axis] * inner); });
  for (Term& term : space.terms) {
    for (AxisSet* set : {&term.axes, &term.reduced}) *set |= has_axis(*set, axis) ? added : 0;
  }
}

void remove_axis(LoopSpace& space, size_t axis) {
  const auto drop = [&](std::vector<Extent>& per_axis) {
    if (!per_axis.empty()) per_axis.erase(per_axis.begin() + static_cast<ptrdiff_t>(axis));
  };
  const AxisSet below = axis_bit(axis) - 1;
  drop(space.axes);
  for (Store& store : space.stores) drop(store.index.strides);
  for (Term& term : space.terms) {
    drop(term.index.strides);
    for (AxisSet* set : {&term.axes, &term.reduced}) *set = (*set & below) | (*set >> 1 & ~below);
  }
}

void merge_axes(LoopSpace& space) {
  while (merge_one_pair(space)) {
  }
}

std::string to_string(const LoopSpace& space) {
  std::string text = fmt::format("axes {}\n", to_string(space.axes));
  for (size_t id = 0; id < space.terms.size(); ++id) {
    text += fmt::format("t{}: {} = {}\n", id, to_string(space.terms[id].dtype), term_text(space.terms[id]));
  }
  for (const Store& store : space.stores) {
    text += fmt::format("b{}[{}] {} t{}\n", store.buffer, index_text(store.index), store.accumulates ? "+=" : "=",
                        store.value);
  }
  return text;
}

}  // namespace gkfuse
