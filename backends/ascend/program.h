// A fused graph as launches on the NPU, with a location for each buffer.
#pragma once

#include "backends/ascend/codegen.h"
#include "runtime/locations.h"
#include "runtime/memory_plan.h"

namespace gkfuse::ascend {

class NpuProgram {
 public:
  struct Call {
    const Kernel* kernel;
    Code code;
    /// What the code's buffers are.
    std::vector<Location> buffers;
  };

  /// Needs a graph that `optimize` fused for the AscendTarget. Throws Unsupported, with the reason.
  explicit NpuProgram(Graph fused);
  NpuProgram(const NpuProgram&) = delete;
  NpuProgram& operator=(const NpuProgram&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Call>& calls() const { return calls_; }
  /// Where the temporaries lie in the workspace.
  const MemoryPlan& workspace() const { return workspace_; }

  /// `graph().results()` by name, from the simulator. The seed orders its cores and pipes, and must change no result.
  NamedTensors simulate(const NamedTensors& inputs, uint64_t seed) const;

 private:
  Graph graph_;
  std::vector<Call> calls_;
  MemoryPlan workspace_;
};

}  // namespace gkfuse::ascend
