// A fused graph as launches on the NPU, with a place for each buffer.
#pragma once

#include "backends/ascend/codegen.h"
#include "plugin/memory_plan.h"
#include "plugin/places.h"

namespace gkfuse::ascend {

class Program {
 public:
  struct Call {
    const Kernel* kernel;
    Code code;
    /// What the code's buffers are.
    std::vector<Place> buffers;
  };

  /// Needs a graph that `optimize` fused for the AscendTarget. Throws Unsupported, with the reason.
  explicit Program(Graph fused);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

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
