// What a scatter's scheduler and its loops agree on.
#pragma once

#include <algorithm>

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

inline bool is_scatter(const LoopSpace& space) { return std::ranges::any_of(space.stores, &Store::accumulates); }

/// Adds a last axis, which no index uses, for the rows of the result. The scheduler needs it to share them out.
LoopSpace with_axis_of_rows(LoopSpace space);

}  // namespace gkfuse
