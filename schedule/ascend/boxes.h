// Removes the choices from a loop space, by cutting it up.
#pragma once

#include "fusion/kernel/loop_space.h"

namespace gkfuse::ascend {

/// A copy cannot choose its source element by element. So a space with pads or concatenations is cut into boxes, in
/// each of which every choice goes one way. If that takes too many, or cuts through a reduction, the one box
/// keeps its choices.
std::vector<LoopSpace> boxes_of(const LoopSpace& space);

}  // namespace gkfuse::ascend
