// Python modules through which MindSpore and torch_npu call an exported program.
#pragma once

#include "backends/ascend/program.h"
#include "backends/backend.h"

namespace gkfuse::ascend {

/// `name` and `library` are those of the other files, as in `<name>.h` and `lib<library>.so`.
Files export_wrappers(const NpuProgram& program, const std::string& name, const std::string& library);

}  // namespace gkfuse::ascend
