// From the plans of kernels to an object file.
#pragma once

#include <map>
#include <string>

#include "schedule/cpu/plan.h"

namespace gkfuse {

/// Runs `task_count` tasks from `first_task` on. Calls for different tasks may overlap if each has its own scratch.
using KernelEntry = int (*)(void* const* buffers, const int64_t* sizes, void* scratch, int32_t first_task,
                            int32_t task_count);

/// The name of one function's KernelEntry.
std::string entry_symbol(std::string_view kernel, size_t function);

/// A relocatable ELF object that needs only the C library. The kernels are by name, and are for one machine. Each
/// constant gets a function of its name, `int name(void** address)`.
std::string generate_cpu_object(const std::map<std::string, const CpuPlan*>& kernels, const Machine& machine,
                                const std::map<std::string, Tensor>& constants = {});

/// The schedule of each loop space, for people.
std::string describe_schedules(const CpuPlan& plan);
/// Each loop space with its schedule, and the Halide statement of each function, for people.
std::string to_string(const CpuPlan& plan);

}  // namespace gkfuse
