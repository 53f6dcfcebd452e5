#include "backends/cpu/symbolic_workspace.h"

#include <algorithm>
#include <numeric>

#include "ir/memory.h"
#include "runtime/memory_plan.h"

namespace gkfuse {
namespace {

/// The largest fixed need, plus each dynamic one, since those cannot be compared.
Extent scratch_bytes_of(const CpuProgram& program) {
  int64_t fixed = 0;
  std::vector<Extent> dynamic;
  for (const CpuProgram::Launch& launch : program.launches()) {
    for (const CpuProgram::Call& call : launch.calls) {
      for (const CpuPlan::Demand& demand : call.code->plan().demands) {
        const Extent bytes = demand.scratch_bytes.substitute(call.sizes);
        if (bytes.is_static()) {
          fixed = std::max(fixed, bytes.value());
        } else if (std::ranges::count(dynamic, bytes) == 0) {
          dynamic.push_back(bytes);
        }
      }
    }
  }
  return std::accumulate(dynamic.begin(), dynamic.end(), Extent(fixed));
}

}  // namespace

SymbolicWorkspace lay_out_workspace(const CpuProgram& program) {
  std::vector<Lifetime> fixed;
  for (const auto& [first, last, bytes] : program.temporaries())
    fixed.push_back({first, last, bytes.is_static() ? bytes.value() : 0});
  const MemoryPlan plan = plan_memory(fixed);
  SymbolicWorkspace workspace{.arena_bytes = plan.bytes, .scratch_bytes = scratch_bytes_of(program)};
  std::vector<std::pair<Temporary, Extent>> slots;
  for (const Temporary& temporary : program.temporaries()) {
    Extent& offset = workspace.offsets.emplace_back(plan.offsets[workspace.offsets.size()]);
    if (temporary.bytes.is_static()) continue;
    auto slot = std::ranges::find_if(slots, [&](const auto& some) {
      return some.first.bytes == temporary.bytes && some.first.last < temporary.first;
    });
    if (slot == slots.end()) {
      slot = slots.emplace(slot, temporary, workspace.arena_bytes);
      workspace.arena_bytes = workspace.arena_bytes + ceil_div(temporary.bytes, kCacheLineBytes) * kCacheLineBytes;
    }
    slot->first = temporary;
    offset = slot->second;
  }
  return workspace;
}

}  // namespace gkfuse
