#include "ir/memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  limit::kTensor.check(bytes);
  const auto size = static_cast<size_t>(bytes);
  const bool is_huge = size >= kHugePageBytes;
  const size_t alignment = is_huge ? kPageBytes : kCacheLineBytes;
  size_t space = size + alignment;
  const std::shared_ptr<void> owner(std::calloc(space, 1), std::free);
  void* start = owner.get();
  if (start == nullptr) throw Unsupported("this machine has no memory for {} bytes", bytes);
  std::align(alignment, size, start, space);
  // Streaming kernels otherwise miss the TLB every 4 KiB. It is only advice, so a refusal does not matter.
  if (is_huge) madvise(start, size, MADV_HUGEPAGE);
  return {owner, static_cast<std::byte*>(start)};
}

}  // namespace gkfuse
