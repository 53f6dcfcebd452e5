// Divides the work on one row into sweeps, and chooses what they keep for each other.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// Puts each reduction and store that spans the swept axes in the first sweep at which its operands are known. Updates
/// in place go in the last, after every read.
std::vector<Sweep> plan_sweeps(const LoopNest& nest);

/// The elements of scratch memory that one kept term takes: a whole tile for each step of a sweep. Where a
/// call may choose short rows, there is room for those besides, since extents have no maximum.
Extent kept_elements(const LoopNest& nest, TermId term);

}  // namespace gkfuse
