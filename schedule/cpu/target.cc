#include "schedule/cpu/target.h"

#include <algorithm>
#include "schedule/cpu/cost.h"
#include "schedule/cpu/staged.h"

namespace gkfuse {
namespace {

/// Each sweep repeats the kernel's loops in its code.
constexpr size_t kMaxSweeps = 8;
/// Each part of a Concat has code of its own in a kernel, and LLVM takes quadratic time over them.
constexpr size_t kMaxFusedParts = 16;

}  // namespace

std::variant<Estimate, Reason> CpuTarget::estimate(const LoopSpace& space) const {
  const auto plan = plan_nests({space, machine_});
  if (const Reason* reason = std::get_if<Reason>(&plan)) return *reason;
  const auto& nests = std::get<std::vector<LoopNest>>(plan);
  double nanoseconds = kLaunchNanoseconds;
  for (const LoopNest& nest : nests) {
    if (nest.sweeps.size() > kMaxSweeps) return Reason::kTooLarge;
    nanoseconds += nanoseconds_of(nest);
  }
  return Estimate{nests[0].schedule.pattern, nanoseconds};
}

std::variant<Estimate, Reason> CpuTarget::estimate_stages(const std::vector<Stages>& ways) const {
  const std::variant<StagedSchedule, Reason> plan = schedule_stages(ways, machine_);
  if (const Reason* reason = std::get_if<Reason>(&plan)) return *reason;
  const auto& schedule = std::get<StagedSchedule>(plan);
  const auto is_too_long = [](const LoopNest& nest) { return nest.sweeps.size() > kMaxSweeps; };
  if (std::ranges::any_of(schedule.nests, is_too_long)) return Reason::kTooLarge;
  return Estimate{"multi-stage", kLaunchNanoseconds + schedule.nanoseconds};
}

bool CpuTarget::has_library_kernel(const Node& node) const {
  return Target::has_library_kernel(node) || (node.is(Op::kConcat) && node.operands.size() > kMaxFusedParts);
}

}  // namespace gkfuse
