// Tile IR as C++ for Huawei's PTO headers, in their manual mode.
#pragma once

#include <string>

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// What every file of kernels starts with.
std::string_view pto_prelude();

/// The buffers that the launch reads or writes, in ascending order.
std::vector<BufferId> buffers_of(const Launch& launch);

/// `extern "C" void name(void* ..., uint32_t cores, void* stream)`, with a pointer for each of `buffers_of`.
std::string launcher_declaration(const Launch& launch, std::string_view name);

/// The kernel and its launcher. `name` is an identifier.
std::string to_pto(const Launch& launch, std::string_view name);

}  // namespace gkfuse::ascend
