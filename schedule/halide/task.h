// What one task of a nest does, for each kind of schedule.
#pragma once

#include "schedule/cpu/streaming.h"
#include "schedule/halide/line_writer.h"

namespace gkfuse {

/// `next` is the block of the task that is likely to follow on this thread.
void emit_loop_task(const LoopNest& nest, const Streaming& streaming, const LineWriters& writers, Scope& task,
                    const Block& block, const Block& next);
void emit_matmul_task(const LoopNest& nest, Scope& task, const Block& block);

}  // namespace gkfuse
