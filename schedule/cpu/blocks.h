// The steps that the schedulers of plain loops share: tiles for the vectors, and blocks for the tasks.
#pragma once

#include <functional>

#include "schedule/cpu/scheduler.h"

namespace gkfuse {

/// A schedule whose tiles have about so many vectors along `axes`. Its blocks are still single points.
Schedule tiled(const Problem& problem, AxisSet axes, int vectors);

/// How many points of an axis a task should have, if the axes inside it already give it `covered`.
using BlockWish = std::function<int64_t(size_t axis, int64_t covered)>;

/// Tasks of kTaskPoints, which are squares for a transpose.
int64_t usual_block(const Tiling& tiling, size_t axis, int64_t covered);

/// Chooses each axis's block, from the innermost loop out.
void cut_into_tasks(Schedule& schedule, const LoopSpace& space, const BlockWish& wish);

/// Whether the kernel would run on one thread for so long that two kernels would be faster.
bool is_too_serial(const Problem& problem, const Schedule& schedule);

/// How many points the loops may have before their data outgrows kCachedBytes.
int64_t most_cached_points(const LoopSpace& space);

}  // namespace gkfuse
