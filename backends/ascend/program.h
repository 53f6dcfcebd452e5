// A fused graph as launches on the NPU, with a location for each buffer.
#pragma once

#include "backends/ascend/codegen.h"
#include "backends/backend.h"
#include "runtime/locations.h"
#include "runtime/symbolic_plan.h"

namespace gkfuse::ascend {

class NpuProgram {
 public:
  struct Call {
    const Kernel* kernel;
    Code code;
    /// What the ports of the kernel's body are, and the code's buffers.
    std::vector<Location> ports;
    std::vector<Location> buffers;
  };

  /// Needs a graph that `optimize` fused for the AscendTarget. Throws Unsupported, with the reason.
  explicit NpuProgram(Graph fused);
  NpuProgram(const NpuProgram&) = delete;
  NpuProgram& operator=(const NpuProgram&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Call>& calls() const { return calls_; }
  /// Where the temporaries lie in the workspace.
  const SymbolicPlan& workspace() const { return workspace_; }
  /// Whether the workspace starts with a status word, which an index out of range sets.
  bool has_status() const { return has_status_; }
  /// The dynamic extents that must be at least 1 for the kernels to run.
  const std::vector<Extent>& requirements() const { return requirements_; }

  /// `graph().results()` by name, from the simulator. The seed orders its cores and pipes and picks their number, and
  /// must change no result. Throws BadIndex, and Unsupported for extents that break a requirement.
  NamedTensors simulate(const NamedTensors& inputs, uint64_t seed, const KernelWatcher& on_kernel = {}) const;

 private:
  bool takes(const Bindings& symbols) const;
  /// A fault is one of ours, and throws std::logic_error.
  void check(const Bindings& symbols, int64_t groups) const;

  Graph graph_;
  std::vector<Call> calls_;
  SymbolicPlan workspace_;
  bool has_status_ = false;
  std::vector<Extent> requirements_;
};

}  // namespace gkfuse::ascend
