// A program as source files that build for the NPU, without gkfuse.
#pragma once

#include <map>
#include <string>

#include "backends/ascend/program.h"
#include "backends/backend.h"

namespace gkfuse::ascend {

/// The nodes of the constants that kernels read. The exported function takes them after the inputs and the outputs.
std::vector<size_t> constants_of(const NpuProgram& program);

/// Where the bytes of one of that function's tensors are kept.
std::string data_file(size_t tensor, std::string_view part = "");

/// The kernels, a function that launches them in order, its header and a Makefile. `name` is an identifier.
Files export_program(const NpuProgram& program, const std::string& name);

}  // namespace gkfuse::ascend
