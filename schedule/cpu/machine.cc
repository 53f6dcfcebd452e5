#include "schedule/cpu/machine.h"

#include <unistd.h>

#include <algorithm>

#include "ir/errors.h"

namespace gkfuse {

Machine Machine::named(std::string_view name) {
  if (name == "native") return named(Machine{Isa::kAvx512}.runs_here() ? "avx512" : "avx2");
  const std::vector<std::string_view> all = names();
  const auto found = std::ranges::find(all, name);
  if (found == all.end()) throw BadInput("expected one of {}, found '{}'", fmt::join(all, ", "), name);
  Machine machine{static_cast<Isa>(found - all.begin() - 1)};
  if (!machine.runs_here()) return machine;
  // A virtual machine may report no cache, or that of all its host's chips together.
  machine.own_cache_bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  machine.shared_cache_bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 4 << 20, 32 << 20);
  // Skylake's server cores, the only ones with AVX-512 and no VBMI, keep fewer such stores in flight than prefetches.
  machine.favours_non_temporal = !Machine{Isa::kAvx512}.runs_here() || __builtin_cpu_supports("avx512vbmi");
  // AMD's cores follow any stream, but those with AVX-512 (Zen 4 on) gain from prefetches once it comes from memory.
  if (__builtin_cpu_is("amd"))
    machine.followed_bytes = Machine{Isa::kAvx512}.runs_here() ? 2 * machine.shared_cache_bytes : INT64_MAX;
  return machine;
}

bool Machine::runs_here() const {
  if (isa == Isa::kAvx512) return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return isa == Isa::kAvx2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

}  // namespace gkfuse
