// What the two schedulers of reductions share.
#pragma once

#include <vector>

#include "schedule/cpu/scheduler.h"

namespace gkfuse {

struct Reductions {
  std::vector<const Term*> all;
  /// Those that must be finished in their rows, because another reduction or a store of whole rows needs them.
  std::vector<const Term*> awaited;

  explicit Reductions(const Problem& problem);

  int vectors_per_tile() const { return all.size() > kFewReductions ? 2 : 4; }
  /// Whether one sweep over these axes serves them all.
  bool fit(const LoopSpace& space, AxisSet swept) const;
  /// `usual`, unless they run in different directions.
  std::string_view pattern(std::string_view usual) const;
  void cut_into_tasks(Schedule& schedule, const LoopSpace& space) const;
};

}  // namespace gkfuse
