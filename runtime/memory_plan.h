// Lets short-lived buffers share memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gkfuse {

/// A buffer that is in use from one step to another, both included.
struct Lifetime {
  size_t first;
  size_t last;
  int64_t bytes;
};

struct MemoryPlan {
  /// One for each lifetime, each on a cache line.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Lays buffers out in one arena, where those that are never in use together may overlap. They must be ordered by
/// `first`.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes);

}  // namespace gkfuse
