#include "ir/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

/// A kernel goes through its tensors in step. If they all began alike, their lines would compete for the same cache
/// sets and memory banks, so each begins some pages and lines later than the one before.
size_t next_stagger() {
  constexpr size_t kStep = 5 * kPageBytes + 9 * kCacheLineBytes;
  constexpr size_t kPlaces = 16;
  static std::atomic<size_t> turn = 0;
  return turn++ % kPlaces * kStep;
}

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  limit::kTensor.check(bytes);
  const bool is_huge = static_cast<size_t>(bytes) >= kHugePageBytes;
  const size_t stagger = is_huge ? next_stagger() : 0;
  const size_t size = stagger + static_cast<size_t>(bytes);
  const size_t alignment = is_huge ? kPageBytes : kCacheLineBytes;
  size_t space = size + alignment;
  const std::shared_ptr<void> owner(std::calloc(space, 1), std::free);
  void* start = owner.get();
  if (start == nullptr) throw Unsupported("this machine has no memory for {} bytes", bytes);
  std::align(alignment, size, start, space);
  // Streaming kernels otherwise miss the TLB every 4 KiB. It is only advice, so a refusal does not matter.
  if (is_huge) madvise(start, size, MADV_HUGEPAGE);
  return {owner, static_cast<std::byte*>(start) + stagger};
}

}  // namespace gkfuse
