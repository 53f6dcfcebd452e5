// From a loop space to the steps of a launch on the vector cores.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// The axes that the reductions or a scatter run over, or why the space cannot be one nest.
std::variant<AxisSet, Reason> reduced_axes_of(const LoopSpace& space);

/// Selects the instructions for tiles of `form`, whose sizes are still to be chosen. With `sweeps` false, a tile must
/// hold all that is reduced. Empty if some tensor cannot be copied in such tiles. Throws Unsupported.
std::optional<Nest> vector_nest(const LoopSpace& space, Form form, bool sweeps);

}  // namespace gkfuse::ascend
