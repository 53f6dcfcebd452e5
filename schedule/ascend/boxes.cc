#include "schedule/ascend/boxes.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"
#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// A pad cuts each axis twice, and so needs more boxes than it has choices.
constexpr size_t kSpareBoxes = 16;

/// `index` is below `limit`, and where it is read as unsigned, not negative either.
struct Test {
  Index index;
  Extent limit;
  bool is_unsigned;

  /// Empty if it may go both ways.
  std::optional<bool> outcome(const Shape& extents) const {
    Extent least = index.offset;
    Extent greatest = least;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      Extent& end = index.strides[axis].is_never_negative() ? greatest : least;
      end = end + index.strides[axis] * (extents[axis] - 1);
    }
    if (is_never_below_zero(least - limit) || (is_unsigned && is_never_below_zero(-1 - greatest))) return false;
    if (is_never_below_zero(limit - greatest - 1) && (!is_unsigned || is_never_below_zero(least))) return true;
    return std::nullopt;
  }
};

/// A choice's outcome, or a test on which it still depends, or nothing if it depends on data.
using Decision = std::variant<std::monostate, bool, Test>;

Decision decide(const LoopSpace& space, TermId id) {
  const Term& term = space.terms[id];
  if (term.kind == Kind::kConstant) return term.constant.bits != 0;
  if (term.op == Op::kLogicalAnd) {
    Decision first = decide(space, term.operands[0]);
    return std::holds_alternative<bool>(first) && std::get<bool>(first) ? decide(space, term.operands[1]) : first;
  }
  const auto number = [&](TermId operand) -> std::optional<Index> {
    const Term& maybe_cast = space.terms[operand];
    const Term& own = maybe_cast.kind == Kind::kApply && maybe_cast.op == Op::kCast
                          ? space.terms[maybe_cast.operands[0]]
                          : maybe_cast;
    if (own.kind == Kind::kConstant) return Index{own.constant.integer(), Shape(space.axes.size()), {}};
    return own.kind == Kind::kIndex && own.operands.empty() ? std::optional(own.index) : std::nullopt;
  };
  const std::optional<Index> position = number(term.operands[0]);
  if (!position) return {};
  Test test{*position, number(term.operands[1])->offset, space.terms[term.operands[0]].dtype == DType::kUInt64};
  if (const std::optional<bool> outcome = test.outcome(space.axes)) return *outcome;
  return position->axes() != 0 ? Decision(test) : Decision();
}

/// Where the test's outcome first comes into doubt along `axis`, or else after one step.
std::optional<Extent> cut_for(const Test& test, Shape extents, size_t axis) {
  if (!extents[axis].is_static()) {
    if (test.index.axes() != axis_bit(axis) || test.index.strides[axis] != 1) return std::nullopt;
    const bool starts_outside = test.is_unsigned && !is_never_below_zero(test.index.offset);
    const Extent cut = (starts_outside ? 0 : test.limit) - test.index.offset;
    return is_never_below_zero(cut) && is_never_below_zero(extents[axis] - cut) ? std::optional(cut) : std::nullopt;
  }
  int64_t decided = 1;
  for (int64_t undecided = extents[axis].value(); undecided - decided > 1;) {
    extents[axis] = (decided + undecided) / 2;
    (test.outcome(extents) ? decided : undecided) = extents[axis].value();
  }
  return decided;
}

LoopSpace slice(LoopSpace space, size_t axis, const Extent& begin, const Extent& end) {
  for_each_index(space, [&](Index& index) { index.offset = index.offset + index.strides[axis] * begin; });
  space.axes[axis] = end - begin;
  return space;
}

/// The outermost choice that does not depend on data.
std::pair<TermId, Decision> last_choice(const LoopSpace& space) {
  for (TermId id = space.terms.size(); id-- > 0;) {
    if (space.terms[id].kind != Kind::kChoose) continue;
    if (Decision decision = decide(space, space.terms[id].operands[0]); decision.index() != 0) return {id, decision};
  }
  return {};
}

}  // namespace

std::vector<LoopSpace> boxes_of(const LoopSpace& space) {
  const size_t limit = kSpareBoxes + std::ranges::count(space.terms, Kind::kChoose, &Term::kind);
  std::vector<LoopSpace> boxes;
  for (std::vector<LoopSpace> open = {space}; !open.empty();) {
    if (boxes.size() + open.size() > limit) return {tidied(space)};
    LoopSpace box = tidied(open.back());
    open.pop_back();
    const auto [id, decision] = last_choice(box);
    if (const bool* holds = std::get_if<bool>(&decision)) {
      const TermId chosen = box.terms[id].operands[*holds ? 1 : 2];
      for (Term& term : box.terms) std::ranges::replace(term.operands, id, chosen);
      for_each_index(box, [&, choice = id](Index& index) {
        for (Index::Lookup& lookup : index.lookups) lookup.term = lookup.term == choice ? chosen : lookup.term;
      });
      for (Store& store : box.stores) store.value = store.value == id ? chosen : store.value;
      open.push_back(std::move(box));
    } else if (const Test* test = std::get_if<Test>(&decision)) {
      const size_t axis = by_stride(test->index.axes(), test->index)[0];
      const auto keeps_it = [&](const Store& store) { return has_axis(store.index.axes(), axis); };
      const std::optional<Extent> cut = cut_for(*test, box.axes, axis);
      if (!cut || !std::ranges::all_of(box.stores, keeps_it) ||
          std::ranges::any_of(box.terms, [&](const Term& term) { return has_axis(term.reduced, axis); }))
        return {tidied(space)};
      open.insert(open.end(), {slice(box, axis, *cut, box.axes[axis]), slice(box, axis, 0, *cut)});
    } else {
      boxes.push_back(std::move(box));
    }
  }
  return boxes;
}

}  // namespace gkfuse::ascend
