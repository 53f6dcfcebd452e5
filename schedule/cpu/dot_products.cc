// A few tokens times a large weight whose rows run along K, as in decoding with beams.
//
// A product's register tile would broadcast the weight one element at a time, which is slower than memory delivers it.
// Here vectors run along K, and each vector of the weight meets all the tokens. On Zen 3 that is up to twice as fast.
#include <algorithm>
#include <bit>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/reductions.h"

namespace gkfuse {
namespace {

struct Axes {
  size_t features;
  size_t tokens;
  size_t k;
};

std::optional<Axes> find_axes(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const auto product = std::ranges::find_if(space.terms, [&](const Term& term) { return is_matmul(space, term); });
  if (product == space.terms.end() || space.axes.size() != 3 || problem.stage) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const auto axis_of = [](AxisSet set) { return static_cast<size_t>(std::countr_zero(set)); };
    const Axes axes{axis_of(operand_axes(space, *product, side)), axis_of(operand_axes(space, *product, 1 - side)),
                    axis_of(product->reduced)};
    const TermId weight = space.terms[product->operands[0]].operands[side];
    const auto is_large_along_k = [&](const Access& access) {
      return access.index->strides[axes.k] == 1 && access.bytes > problem.machine.own_cache_bytes;
    };
    if (at_most(space.axes[axes.tokens]) <= kDottedRows && at_most(space.axes[axes.k]) >= kShortRow &&
        std::ranges::any_of(accesses_of(space, space.needed_by({weight}), {}), is_large_along_k))
      return axes;
  }
  return std::nullopt;
}

std::variant<Schedule, Reason> choose(const Problem& problem) {
  const LoopSpace& space = problem.space;
  const Reductions reductions(problem);
  if (reductions.all.size() > 1 || !reductions.awaited.empty()) return Reason::kMatmulStandsAlone;
  const auto [features, tokens, k] = *find_axes(problem);
  Schedule schedule{
      .pattern = "matmul", .tiling = {{features, tokens, k}, Ints(3)}, .block = Ints(3, 1), .swept = axis_bit(k)};
  schedule.tiling.tile[tokens] = space.axes[tokens].value();
  schedule.tiling.tile[features] = 2 * kDottedRows / space.axes[tokens].value();
  schedule.tiling.tile[k] = problem.machine.lanes();
  reductions.cut_into_tasks(schedule, space);
  return schedule;
}

}  // namespace

const Scheduler kDotProductScheduler = {[](const Problem& problem) { return find_axes(problem).has_value(); }, choose,
                                        loop_cycles};

}  // namespace gkfuse
