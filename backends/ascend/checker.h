// Finds the faults that no simulator's values need show.
#pragma once

#include <optional>
#include <string>

#include "backends/ascend/launch.h"

namespace gkfuse::ascend {

/// The first fault: a race between pipes or cores, a flag out of turn, a read of what was not written or was
/// overwritten, or a `broken_rule`. Of a long loop it follows only the two ends.
std::optional<std::string> find_fault(const Routine& routine, const Sizing& sizing);

/// The same for each routine, on a chip of so many groups. Also finds a flag between cores that is missing or left
/// over.
std::optional<std::string> find_fault(const Launch& launch, const Bindings& symbols = {}, int64_t groups = kMostGroups);

}  // namespace gkfuse::ascend
