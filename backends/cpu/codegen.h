// From a kernel's body to an object file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// Runs `task_count` tasks from `first_task` on. Calls for different tasks may overlap if each has its own scratch.
using KernelEntry = int (*)(void* const* buffers, const int64_t* sizes, void* scratch, int32_t first_task,
                            int32_t task_count);

struct CpuPlan {
  /// Each must finish before the next starts.
  std::vector<LoopNest> nests;
  /// What `sizes` points to: the body's symbols, under the names that `with_numbered_symbols` gives them.
  std::vector<std::string> symbols;

  /// What `buffers` points to. Those without a value of the body are workspace, whose content does not matter.
  const std::vector<Buffer>& buffers() const { return nests[0].space.buffers; }
};

/// Renames the symbols after their places in `body.symbols()`, so that equal kernels look equal.
Graph with_numbered_symbols(Graph body);

/// Throws Unsupported if the CPU's schedules cannot run the body. Each dynamic extent is taken to be at least 1.
CpuPlan plan_cpu_kernel(const Graph& body, const Machine& machine);

/// The name of a nest's KernelEntry.
std::string entry_symbol(std::string_view kernel, size_t nest);

/// A relocatable ELF object that needs only the C library. The kernels are by name, and are for one machine.
std::string generate_cpu_object(const std::map<std::string, const CpuPlan*>& kernels, const Machine& machine);

/// The loop space, the schedule and the Halide statement of each nest, for people.
std::string to_string(const CpuPlan& plan);

}  // namespace gkfuse
