#include "schedule/cpu/sweeps.h"

#include <algorithm>
#include <bit>

#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

/// A term that takes more cycles than this for each vector is cheaper to keep than to compute again.
constexpr double kWorthKeeping = 2;

/// For each term, what a sweep would spend on computing it from loads.
std::vector<double> cycles_from_scratch(const LoopSpace& space, AxisSet swept) {
  std::vector<double> cycles;
  for (const Term& term : space.terms) {
    double total = cycles_of(space, term);
    for (const TermId operand : term.operands) total += cycles[operand];
    cycles.push_back((term.axes & swept) == 0 || term.kind == Kind::kReduce ? 0 : std::min(total, 2 * kWorthKeeping));
  }
  return cycles;
}

void choose_kept_terms(const LoopNest& nest, std::vector<Sweep>& sweeps) {
  const LoopSpace& space = nest.space;
  const std::vector<double> cycles = cycles_from_scratch(space, nest.schedule.swept);
  std::vector<Sweep*> computed_in(space.terms.size());
  std::vector<bool> is_kept(space.terms.size());
  // Kept rows lie tile by tile, and the tail of a dynamic axis has tiles of another size. Along one axis that is no
  // harm.
  const AxisSet swept = nest.schedule.swept;
  const bool can_keep = std::popcount(swept) == 1 || space.count(swept).is_static();
  int64_t bytes_left = can_keep ? nest.machine.own_cache_bytes / 2 : 0;
  for (Sweep& sweep : sweeps) {
    std::vector<bool>& needed = sweep.computes = std::vector<bool>(space.terms.size());
    for (const TermId reduction : sweep.reductions) {
      for (const TermId operand : space.terms[reduction].operands) needed[operand] = true;
    }
    for (const Store& store : sweep.stores) {
      needed[store.value] = true;
      for (const Index::Lookup& lookup : store.index.lookups) needed[lookup.term] = true;
    }
    for (TermId id = space.terms.size(); id-- > 0;) {
      const Term& term = space.terms[id];
      if (!needed[id] || term.kind == Kind::kReduce) continue;
      if (computed_in[id] != nullptr && !is_kept[id] && cycles[id] > kWorthKeeping && is_float(term.dtype) &&
          term.axes == space.all_axes()) {
        const int64_t bytes = kept_elements(nest, id).estimate() * byte_size(widened(term.dtype));
        if (bytes <= bytes_left) {
          bytes_left -= bytes;
          is_kept[id] = true;
          computed_in[id]->keeps.push_back(id);
        }
      }
      if (is_kept[id]) {
        needed[id] = false;
        sweep.recalls.push_back(id);
        continue;
      }
      if (computed_in[id] == nullptr) computed_in[id] = &sweep;
      for (const TermId operand : term.operands) needed[operand] = true;
    }
  }
}

}  // namespace

Extent kept_elements(const LoopNest& nest, TermId term) {
  const Tiling& tiling = nest.schedule.tiling;
  Extent count = tiling.lanes(nest.space.terms[term].axes);
  for (const size_t axis : tiling.order) {
    if (has_axis(nest.schedule.swept, axis)) count = count * ceil_div(nest.space.axes[axis], tiling.tile[axis]);
  }
  const DynamicRows* rows = nest.schedule.dynamic_rows();
  return rows != nullptr ? count + kShortRow * rows->short_tiling.lanes(~nest.schedule.swept) : count;
}

std::vector<Sweep> plan_sweeps(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const std::vector<size_t> first = reduction_depths(space);
  std::vector<Sweep> sweeps(1);
  const auto sweep_at = [&](size_t index) -> Sweep& {
    sweeps.resize(std::max(sweeps.size(), index + 1));
    return sweeps[index];
  };
  std::vector<bool> is_read(space.buffers.size());
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Kind::kLoad) is_read[term.buffer] = true;
    if (term.kind == Kind::kReduce && (term.axes | term.reduced) == space.all_axes())
      sweep_at(first[id] - 1).reductions.push_back(id);
  }
  const auto spans_sweep = [&](const Store& store) {
    return store.accumulates || store.index.axes() == space.all_axes();
  };
  for (const Store& store : space.stores) {
    if (spans_sweep(store)) sweep_at(first[store.value]);
  }
  for (const Store& store : space.stores) {
    if (spans_sweep(store))
      (is_read[store.buffer] ? sweeps.back() : sweeps[first[store.value]]).stores.push_back(store);
  }
  choose_kept_terms(nest, sweeps);
  return sweeps;
}

}  // namespace gkfuse
