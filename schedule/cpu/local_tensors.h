// The memory in which one stage of a kernel hands a block of rows to the next.
#pragma once

#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse {

/// Shrinks each local tensor from `rows` rows to one block, padded to whole register tiles, and rewrites its indices.
/// A stage that uses one up writes its result in the same place. If a block has several rows, each space's last axis
/// counts them. Gives the buffers.
std::vector<Buffer> lay_out_local_tensors(std::vector<LoopSpace>& stages, const Extent& rows, int64_t block_rows);

}  // namespace gkfuse
