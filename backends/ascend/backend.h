// The NPU as a back end. Its programs run on a simulator.
#pragma once

#include "backends/backend.h"

namespace gkfuse::ascend {

std::unique_ptr<const Backend> make_npu_backend();

}  // namespace gkfuse::ascend
