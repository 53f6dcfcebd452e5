// The types in which a kernel's stages hand their rows to each other.
#pragma once

#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse::ascend {

/// A local buffer of float32 becomes one of half precision if its writer only widens, or its readers only round. That
/// changes no value, halves the traffic, and lets the cube unit multiply halves. The stages have the same buffers.
std::vector<LoopSpace> with_narrow_handovers(std::vector<LoopSpace> stages);

}  // namespace gkfuse::ascend
