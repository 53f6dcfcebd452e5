// What one task of a loop nest does, for each kind of schedule.
#pragma once

#include "schedule/cpu/streaming.h"
#include "schedule/halide/scope.h"

namespace gkfuse {

/// `next` is the block of the task that is likely to follow on this thread.
void emit_loop_task(const LoopNest& nest, const Streaming& streaming, Scope& task, const Block& block,
                    const Block& next);

void emit_scan_task(const LoopNest& nest, Scope& task, const Block& block);

void emit_scatter_task(const LoopNest& nest, Scope& task, const Block& block);

void emit_matmul_task(const LoopNest& nest, Scope& task, const Block& block);
/// For a matmul that keeps its right operand, before its tasks.
void emit_kept_operand(const LoopNest& nest, Scope& scope);

}  // namespace gkfuse
