// What it takes to cut a loop space into several.
#pragma once

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

/// Keeps only the terms and axes that the stores need, and folds constants. The terms may come in any order, and only
/// the `axes` of reductions need be right.
LoopSpace tidied(const LoopSpace& space);

/// The axes of `set`, from the largest stride to the smallest.
std::vector<size_t> by_stride(AxisSet set, const Index& index);

/// Adds a buffer in which the axes of `order` lie densely, and gives the term that loads from it.
Term add_workspace(LoopSpace& space, DType dtype, const std::vector<size_t>& order);

}  // namespace gkfuse
