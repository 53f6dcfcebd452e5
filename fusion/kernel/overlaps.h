// Two loop axes that only ever count as one position, such as a window's place in an image and a tap within it.
#pragma once

#include <optional>
#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

/// The position is `step * coarse + fine`. If the fine axis is longer than the step, each position is met several
/// times.
struct Overlap {
  size_t coarse;
  size_t fine;
  int64_t step;
};

/// Those of the loads and the numbers among `terms`.
std::vector<const Index*> indices_of(const LoopSpace& space, const std::vector<bool>& terms);

/// Whether each index moves `step` times as far along the coarse axis as along the fine one.
bool holds_for(const Overlap& overlap, const std::vector<const Index*>& indices);

/// The sliding windows through which a term reads. Each pairs an axis of `places` with one of `taps`.
std::vector<Overlap> find_windows(const LoopSpace& space, TermId term, AxisSet places, AxisSet taps);

/// Lets the fine axis run through all the positions, each once, and leaves the coarse one unused. Terms for which the
/// overlap does not hold lose their meaning.
void fold_overlap(LoopSpace& space, const Overlap& overlap);

}  // namespace gkfuse
