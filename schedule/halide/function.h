// A whole nest as a function for Halide's code generator.
#pragma once

#include <string>

#include "schedule/cpu/nests.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

/// `int name(void* const* buffers, const int64_t* sizes, void* scratch, int32_t first_task, int32_t task_count)`, where
/// `sizes` has the value of each of `symbols`.
hl::LoweredFunc lower_nest(const LoopNest& nest, const std::vector<std::string>& symbols, const std::string& name);

}  // namespace gkfuse
