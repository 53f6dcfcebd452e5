// Chooses a nest's schedule: the pipe model prices each candidate that fits on the chip.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// Needs a space with affine indices, for which `reduced_axes_of` gives `reduced`. Throws Unsupported.
Nest best_vector_nest(const LoopSpace& space, AxisSet reduced);

/// The nest's last three axes are the rows, the columns and the depth.
Nest with_best_cube_tiles(Nest nest);

}  // namespace gkfuse::ascend
