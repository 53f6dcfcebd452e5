// From a kernel's body to an object file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fusion/loop_space.h"

namespace gkfuse {

/// Runs `task_count` tasks from `first_task` on. Calls for different tasks may overlap if each has its own scratch.
using StageEntry = int (*)(void* const* buffers, void* scratch, int32_t first_task, int32_t task_count);

struct CpuObject {
  struct Stage {
    /// The name of its StageEntry.
    std::string symbol;
    int32_t tasks;
    int64_t scratch_bytes;
    /// The predicted time on one thread.
    double nanoseconds;
  };

  /// A relocatable ELF object that needs only the C library.
  std::string bytes;
  /// Each must finish before the next starts.
  std::vector<Stage> stages;
  /// What `buffers` points to. Those without a value of the body are workspace, whose content does not matter.
  std::vector<Buffer> buffers;
};

/// Needs static shapes. Throws Unsupported if this processor, or the CPU's schedules, cannot run the body.
CpuObject generate_cpu_object(const Graph& body);

/// The loop space, the schedule and the Halide statement of each stage, for people.
std::string describe_cpu_kernel(const Graph& body);

}  // namespace gkfuse
