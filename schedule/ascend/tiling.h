// Chooses a nest's schedule: the pipe model prices each candidate that fits on the chip.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// For a stage of a relay, which one core runs on one block: the numbers to price it with.
using StageSizes = std::optional<Bindings>;

/// Needs a space that `reduced_axes_of` accepts. Throws Unsupported.
Nest best_vector_nest(const LoopSpace& space, const StageSizes& stage = {});

Nest with_best_cube_tiles(Nest nest, const StageSizes& stage = {});

/// Outside a relay, it is the mean of the chips with the most cores and with the fewest.
double typical_cycles(const Nest& nest, const StageSizes& stage = {});

}  // namespace gkfuse::ascend
