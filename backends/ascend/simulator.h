// Runs tile IR on the host, in any order that a device might.
#pragma once

#include <random>
#include <span>

#include "backends/ascend/launch.h"

namespace gkfuse::ascend {

/// Runs the launch's instructions at their planned addresses. `random` orders the cores, and lets each core's pipes
/// overtake each other as far as their flags allow. `buffers` is global memory.
void simulate(const Launch& launch, const Bindings& symbols, int64_t groups, std::span<std::byte* const> buffers,
              std::mt19937_64& random);

}  // namespace gkfuse::ascend
