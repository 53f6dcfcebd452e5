// The operator table as Python, for editors, type checkers and `help`.
#pragma once

#include <string>
#include <vector>

#include "ir/operator.h"

namespace gkfuse {

/// The file gkfuse/ops.pyi, with a signature and a docstring for each operator that can run.
std::string python_stubs(const std::vector<const OpDef*>& ops);

}  // namespace gkfuse
