// Makes the hand-overs between a kernel's stages cheaper.
#pragma once

#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse::ascend {

/// A local buffer of float32 becomes one of half precision if its writer only widens, or its readers only round. That
/// changes no value, halves the traffic, and lets the cube unit multiply halves. The stages have the same buffers.
std::vector<LoopSpace> with_narrow_handovers(std::vector<LoopSpace> stages);

/// If the last stage only copies what the one before it wrote, that one writes the output itself.
void skip_last_copy(std::vector<LoopSpace>& stages);

}  // namespace gkfuse::ascend
