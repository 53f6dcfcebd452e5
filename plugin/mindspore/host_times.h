// The time that MindSpore's own kernels take, for the report. Its profiler does the measuring.
#pragma once

#include <map>
#include <string>

#include "anf.h"

namespace gkfuse::adapter {

void time_host_kernels(bool is_on);

/// Only the kernels of such graphs count, and not those that run eagerly.
void watch_host_kernels(const mindspore::KernelGraphPtr& graph);

/// By the name of an operator, in the graphs that are still alive.
std::map<std::string, double> host_seconds();

}  // namespace gkfuse::adapter
