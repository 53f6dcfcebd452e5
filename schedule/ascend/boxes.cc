#include "schedule/ascend/boxes.h"

#include <algorithm>

#include "fusion/kernel/subspace.h"
#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

/// A pad cuts each axis twice, and so needs more boxes than it has choices.
constexpr size_t kSpareBoxes = 16;

/// `index` is below `limit`, and where it is read as unsigned, not negative either.
struct Test {
  Index index;
  int64_t limit;
  bool is_unsigned;

  /// Empty if it goes both ways.
  std::optional<bool> outcome(const Shape& extents) const {
    int64_t least = index.offset.value();
    int64_t greatest = least;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const int64_t reach = index.strides[axis].value() * (extents[axis].value() - 1);
      (reach < 0 ? least : greatest) += reach;
    }
    if (least >= limit || (is_unsigned && greatest < 0)) return false;
    if (greatest < limit && (!is_unsigned || least >= 0)) return true;
    return std::nullopt;
  }
};

/// A choice's outcome, or else a test on which it still depends.
std::variant<bool, Test> decide(const LoopSpace& space, TermId id) {
  const Term& term = space.terms[id];
  if (term.kind == Kind::kConstant) return term.constant.bits != 0;
  if (term.op == Op::kLogicalAnd) {
    std::variant<bool, Test> first = decide(space, term.operands[0]);
    return std::holds_alternative<bool>(first) && std::get<bool>(first) ? decide(space, term.operands[1]) : first;
  }
  const Term& left = space.terms[term.operands[0]];
  const bool is_unsigned = left.kind == Kind::kApply;
  const Term& position = is_unsigned ? space.terms[left.operands[0]] : left;
  if (position.kind != Kind::kIndex) throw Unsupported("the NPU's kernels cannot gather by index");
  Test test{position.index, space.terms[term.operands[1]].constant.integer(), is_unsigned};
  if (const std::optional<bool> outcome = test.outcome(space.axes)) return *outcome;
  return test;
}

/// Where the test's outcome first comes into doubt along `axis`, or else after one step.
int64_t cut_for(const Test& test, Shape extents, size_t axis) {
  int64_t decided = 1;
  for (int64_t undecided = extents[axis].value(); undecided - decided > 1;) {
    extents[axis] = (decided + undecided) / 2;
    (test.outcome(extents) ? decided : undecided) = extents[axis].value();
  }
  return decided;
}

LoopSpace slice(LoopSpace space, size_t axis, int64_t begin, int64_t end) {
  const auto shift = [&](Index& index) {
    if (!index.strides.empty()) index.offset = index.offset + index.strides[axis] * begin;
  };
  for (Term& term : space.terms) shift(term.index);
  for (Store& store : space.stores) shift(store.index);
  space.axes[axis] = end - begin;
  return space;
}

}  // namespace

std::vector<LoopSpace> boxes_of(const LoopSpace& space) {
  const size_t limit = kSpareBoxes + std::ranges::count(space.terms, Kind::kChoose, &Term::kind);
  std::vector<LoopSpace> boxes;
  for (std::vector<LoopSpace> open = {space}; !open.empty();) {
    if (boxes.size() + open.size() > limit) return {};
    LoopSpace box = tidied(open.back());
    open.pop_back();
    const auto choice =
        std::find_if(box.terms.rbegin(), box.terms.rend(), [](const Term& term) { return term.kind == Kind::kChoose; });
    if (choice == box.terms.rend()) {
      boxes.push_back(std::move(box));
      continue;
    }
    const std::variant<bool, Test> decision = decide(box, choice->operands[0]);
    if (const bool* holds = std::get_if<bool>(&decision)) {
      const auto id = static_cast<TermId>(box.terms.rend() - choice - 1);
      const TermId chosen = choice->operands[*holds ? 1 : 2];
      for (Term& term : box.terms) std::ranges::replace(term.operands, id, chosen);
      for (Store& store : box.stores) store.value = store.value == id ? chosen : store.value;
      open.push_back(std::move(box));
      continue;
    }
    const Test& test = std::get<Test>(decision);
    const size_t axis = by_stride(test.index.axes(), test.index)[0];
    if (std::ranges::any_of(box.terms, [&](const Term& term) { return has_axis(term.reduced, axis); })) return {};
    const int64_t cut = cut_for(test, box.axes, axis);
    open.insert(open.end(), {slice(box, axis, cut, box.axes[axis].value()), slice(box, axis, 0, cut)});
  }
  return boxes;
}

}  // namespace gkfuse::ascend
