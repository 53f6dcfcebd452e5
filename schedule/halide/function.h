// A kernel's functions, for Halide's code generator.
#pragma once

#include <string>

#include "schedule/cpu/plan.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

/// `int name(void* const* buffers, const int64_t* sizes, void* scratch, int32_t first_task, int32_t task_count)`
hl::LoweredFunc lower_function(const CpuPlan& plan, size_t function, const std::string& name);

/// `int name(void** address)`, which stores where the object file holds a copy of `bytes`.
hl::LoweredFunc lower_constant(std::string_view bytes, const std::string& name);

}  // namespace gkfuse
