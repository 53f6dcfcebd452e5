#include <cstring>
#include <map>
#include <vector>

#include "tests/device/acl/acl.h"
#include "tests/device/core.h"

namespace gkfuse::device {
namespace {

/// By start, the last first.
auto& allocations() {
  static std::map<const std::byte*, std::vector<std::byte>, std::greater<>> all;
  return all;
}

}  // namespace

void require_allocated(const void* start, int64_t bytes) {
  if (allocations().empty()) return;  // A host is the caller, and owns the memory.
  const auto* first = static_cast<const std::byte*>(start);
  const auto owner = allocations().lower_bound(first);
  if (owner == allocations().end() || first + bytes > owner->first + owner->second.size())
    fail("a copy leaves its tensor in global memory");
}

}  // namespace gkfuse::device

int aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy /*policy*/) {
  std::vector memory(bytes, std::byte{0xff});
  std::byte* start = memory.data();
  gkfuse::device::allocations().emplace(start, std::move(memory));
  *pointer = start;
  return 0;
}

int aclrtMemcpy(void* to, size_t room, const void* from, size_t bytes, aclrtMemcpyKind kind) {
  if (bytes > room) return 1;
  gkfuse::device::require_allocated(kind == ACL_MEMCPY_HOST_TO_DEVICE ? to : from, static_cast<int64_t>(bytes));
  std::memcpy(to, from, bytes);
  return 0;
}

int aclrtMemsetAsync(void* to, size_t room, int value, size_t bytes, aclrtStream /*stream*/) {
  if (bytes > room) return 1;
  gkfuse::device::require_allocated(to, static_cast<int64_t>(bytes));
  std::memset(to, value, bytes);
  return 0;
}
