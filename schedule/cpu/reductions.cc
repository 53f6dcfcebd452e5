#include "schedule/cpu/reductions.h"

#include <algorithm>

#include "schedule/cpu/blocks.h"

namespace gkfuse {
namespace {

/// For each term, whether something needs it before the kernel's last loop nest: a reduction, or a store of other axes.
std::vector<bool> find_awaited(const LoopSpace& space) {
  constexpr AxisSet kUnused = ~AxisSet{0};
  constexpr AxisSet kMixed = kUnused - 1;
  std::vector<AxisSet> wanted_at(space.terms.size(), kUnused);
  const auto want = [&](TermId term, AxisSet axes) {
    wanted_at[term] = wanted_at[term] == kUnused || wanted_at[term] == axes ? axes : kMixed;
  };
  for (const Store& store : space.stores) want(store.value, store.index.axes());
  std::vector<bool> awaited(space.terms.size());
  for (size_t id = space.terms.size(); id-- > 0;) {
    const Term& term = space.terms[id];
    if (wanted_at[id] == kUnused) continue;
    awaited[id] = wanted_at[id] != term.axes;
    for (const TermId operand : term.operands) want(operand, term.kind == Term::Kind::kReduce ? kMixed : wanted_at[id]);
  }
  return awaited;
}

}  // namespace

Reductions::Reductions(const Problem& problem) {
  const std::vector<bool> is_awaited = find_awaited(problem.space);
  for (TermId id = 0; id < is_awaited.size(); ++id) {
    const Term& term = problem.space.terms[id];
    if (term.kind != Term::Kind::kReduce) continue;
    all.push_back(&term);
    if (problem.must_finish || is_awaited[id]) awaited.push_back(&term);
  }
}

bool Reductions::fit(const LoopSpace& space, AxisSet swept) const {
  const AxisSet axes = space.all_axes();
  const auto has_a_loop = [&](const Term* term) {
    const AxisSet domain = term->axes | term->reduced;
    const bool splits_swept = (term->reduced & swept) != 0 && !is_subset(swept, term->reduced);
    return (domain == axes || domain == (axes & ~swept)) && !splits_swept;
  };
  const auto ends_in_row = [&](const Term* term) { return term->reduced == swept && (term->axes | swept) == axes; };
  return std::ranges::all_of(all, has_a_loop) && std::ranges::all_of(awaited, ends_in_row);
}

std::string_view Reductions::pattern(std::string_view usual) const {
  const auto differs = [&](const Term* term) { return (term->reduced & all[0]->reduced) == 0 && term->axes != 0; };
  return std::ranges::any_of(all, differs) ? "row-and-column-reduce" : usual;
}

void Reductions::cut_into_tasks(Schedule& schedule, const LoopSpace& space) const {
  const Tiling& tiling = schedule.tiling;
  AxisSet across = 0;
  AxisSet kept_by_partials = 0;
  for (const Term* term : all) {
    across |= term->reduced & ~schedule.swept;
    if (term->reduced != schedule.swept) kept_by_partials |= term->axes;
  }
  // Each block of an axis that is summed across leaves a partial result of its own, so when those are long such blocks
  // must be too, as far as that leaves a few of them.
  const int64_t least_steps = std::clamp<int64_t>(space.points(across) / tiling.lanes(across) / kPartialBlocks,
                                                  kLeastPartialSteps, kMaxSumSteps);
  gkfuse::cut_into_tasks(schedule, space, [&](size_t axis, int64_t covered) {
    int64_t wanted = usual_block(tiling, axis, covered);
    if (!has_axis(across, axis)) return wanted;
    int64_t steps = 1;
    for (const size_t inner : only(across, tiling.order)) steps *= ceil_div(schedule.block[inner], tiling.tile[inner]);
    if (kept_by_partials != 0) wanted = std::max(wanted, least_steps / steps * tiling.tile[axis]);
    return std::min(wanted, kMaxSumSteps / steps * tiling.tile[axis]);
  });
}

}  // namespace gkfuse
