// What the hardware demands of each single instruction.
#pragma once

#include <string>

#include "backends/ascend/trace.h"

namespace gkfuse::ascend {

/// The first of the hardware's rules that one instruction breaks, whatever stands around it: types, data paths, sizes,
/// alignment, capacity, overlap, scratch and the bounds of global memory. Empty if it breaks none.
std::string_view broken_rule(const Nest& nest, const Sizing& sizing, const Event& event);

}  // namespace gkfuse::ascend
