// A kernel as a few loop nests that run one after the other.
#pragma once

#include <variant>
#include <vector>

#include "schedule/cpu/scheduler.h"

namespace gkfuse {

/// Where a reduction that is not finished in its row leaves a result for each block of its axes.
struct Partial {
  TermId reduction;
  /// One for each of its operands.
  std::vector<BufferId> buffers = {};
  /// The position within one block's results, which are `stride` elements from the next block's.
  Index index;
  Extent stride;
};

/// One run through the swept axes of a row.
struct Sweep {
  std::vector<TermId> reductions;
  std::vector<Store> stores;
  /// Costly terms that it keeps in scratch memory, and those that it takes from there.
  std::vector<TermId> keeps;
  std::vector<TermId> recalls;
  /// By term.
  std::vector<bool> computes;
};

struct LoopNest {
  /// Its stores are this nest's alone.
  LoopSpace space;
  Machine machine;
  Schedule schedule;
  /// By term: whether this nest computes it, and not only a later one.
  std::vector<bool> computes = std::vector<bool>(space.terms.size(), true);
  std::vector<Partial> partials;
  std::vector<Sweep> sweeps;

  /// A matmul's first product.
  TermId product() const { return sweeps[0].reductions[0]; }
};

/// All nests have the buffers of `space` first, and agree on the workspace buffers that follow.
std::variant<std::vector<LoopNest>, Reason> plan_nests(const Problem& problem);

}  // namespace gkfuse
