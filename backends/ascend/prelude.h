#pragma once

#include <string_view>

namespace gkfuse::ascend {

/// What every file of kernels starts with.
std::string_view pto_prelude();

}  // namespace gkfuse::ascend
