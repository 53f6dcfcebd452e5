// Memory for tensors and kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gkfuse {

constexpr int64_t kCacheLineBytes = 64;

/// Zeroed memory that starts on a cache line. Throws Unsupported if the machine has too little.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace gkfuse
