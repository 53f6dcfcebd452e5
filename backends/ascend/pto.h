// A launch as a kernel for Huawei's device compiler, with the function that starts it.
#pragma once

#include <string>

#include "backends/ascend/launch.h"

namespace gkfuse::ascend {

/// For which cores a launch is compiled: "vector", "cube", or "mixed" for a relay.
std::string_view cores_of(const Launch& launch);

/// The buffers that the launch reads or writes.
std::set<BufferId> buffers_of(const Launch& launch);

/// `extern "C" int name(void* ..., int64_t ..., uint32_t groups, void* stream)`, with a pointer for each of
/// `buffers_of` and a number for each of the graph's symbols.
std::string launcher_declaration(const Launch& launch, std::string_view name, const std::vector<std::string>& symbols);

/// `name` is an identifier.
std::string to_pto(const Launch& launch, std::string_view name, const std::vector<std::string>& symbols);

}  // namespace gkfuse::ascend
