#include "ir/memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace gkfuse {
namespace {

TEST(Memory, LargeBlocksBeginOnDifferentLinesOfAPage) {
  constexpr int64_t kBytes = 4 << 20;
  std::set<uintptr_t> places;
  for (int count = 0; count < 8; ++count) {
    const std::shared_ptr<std::byte> block = allocate(kBytes);
    const auto address = reinterpret_cast<uintptr_t>(block.get());
    EXPECT_EQ(address % kCacheLineBytes, 0);
    EXPECT_EQ(std::count(block.get(), block.get() + kBytes, std::byte{0}), kBytes);
    places.insert(address % 4096);
  }
  EXPECT_EQ(places.size(), 8);
}

}  // namespace
}  // namespace gkfuse
