// The processor that kernels are made for.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace gkfuse {

struct Machine {
  enum class Isa : uint8_t { kAvx2, kAvx512, kAarch64 };

  Isa isa = Isa::kAvx2;
  /// One core's own cache, and the cache that cores share.
  int64_t own_cache_bytes = int64_t{512} << 10;
  int64_t shared_cache_bytes = int64_t{32} << 20;
  /// Whether a store that is_non_temporal the caches beats one whose line was prefetched.
  bool favours_non_temporal = false;
  /// With up to this much data its own prefetcher keeps up with a stream, and asking for lines only costs time.
  int64_t followed_bytes = 0;

  /// `name` is one of `names()`. An instruction set that runs here gets this processor's caches. Throws BadInput.
  static Machine named(std::string_view name);
  static std::vector<std::string_view> names() { return {"native", "avx2", "avx512", "aarch64"}; }

  std::string_view name() const { return names()[1 + static_cast<size_t>(isa)]; }
  bool runs_here() const;
  /// The float32 lanes of one vector register.
  int lanes() const { return isa == Isa::kAvx512 ? 16 : isa == Isa::kAvx2 ? 8 : 4; }
  int registers() const { return isa == Isa::kAvx2 ? 16 : 32; }
};

}  // namespace gkfuse
