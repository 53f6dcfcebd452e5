#include "backends/cpu/symbolic_workspace.h"

#include <algorithm>
#include <numeric>

#include "runtime/symbolic_plan.h"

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
  SymbolicPlan plan = plan_symbolic_memory(program.temporaries());
  return {std::move(plan.offsets), std::move(plan.bytes), scratch_bytes_of(program)};
}

}  // namespace gkfuse
