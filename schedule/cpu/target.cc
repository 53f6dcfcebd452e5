#include "schedule/cpu/target.h"

#include "schedule/cpu/cost.h"

namespace gkfuse {
namespace {

/// Each sweep repeats the kernel's loops in its code.
constexpr size_t kMaxSweeps = 8;

}  // namespace

std::variant<Estimate, Reason> CpuTarget::estimate(const LoopSpace& space) const {
  const auto plan = plan_nests(space, machine_);
  if (const Reason* reason = std::get_if<Reason>(&plan)) return *reason;
  const auto& nests = std::get<std::vector<LoopNest>>(plan);
  const Pattern pattern = space.stores[0].accumulates ? Pattern::kScatter : nests[0].schedule.pattern;
  double nanoseconds = kLaunchNanoseconds;
  for (const LoopNest& nest : nests) {
    if (nest.sweeps.size() > kMaxSweeps) return Reason::kTooLarge;
    nanoseconds += nanoseconds_of(nest);
  }
  return Estimate{to_string(pattern), nanoseconds};
}

}  // namespace gkfuse
