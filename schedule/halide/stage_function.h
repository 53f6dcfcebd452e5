#pragma once

#include <string>

#include "schedule/cpu/stages.h"
#include "schedule/halide/halide_ir.h"

namespace gkfuse {

struct StageFunction {
  /// `int name(void* const* buffers, void* scratch, int32_t first_task, int32_t task_count)`
  hl::LoweredFunc function;
  int64_t scratch_bytes;
};

/// Needs static shapes.
StageFunction lower_stage(const Stage& stage, const std::string& name);

}  // namespace gkfuse
