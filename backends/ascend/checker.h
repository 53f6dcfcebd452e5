// Finds the faults that no simulator's values need show.
#pragma once

#include <optional>
#include <string>

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// The first fault: a race between pipes or cores, a flag out of turn, a read of what was not written or was
/// overwritten, or a `broken_rule`. Of a long loop it follows only the two ends.
std::optional<std::string> find_fault(const Launch& launch);

}  // namespace gkfuse::ascend
