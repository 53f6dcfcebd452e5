// A fused graph as launches of kernels, with a location for each buffer. Its extents may still be symbols.
#pragma once

#include <vector>

#include "backends/cpu/kernel_cache.h"
#include "backends/cpu/library.h"
#include "runtime/locations.h"

namespace gkfuse {

class CpuProgram {
 public:
  struct Call {
    std::shared_ptr<const CpuKernel> code;
    /// What the code's buffers are, and what its symbols stand for.
    std::vector<Location> buffers;
    Bindings sizes;
  };

  struct Launch {
    const Node* node;
    /// The operands, then the results.
    std::vector<Location> ports;
    /// They do not depend on each other. Empty if a library or the interpreter runs the kernel.
    std::vector<Call> calls;
    /// Set if a library runs the body's last node.
    const LibraryKernel* library = nullptr;
  };

  /// Needs a graph from `optimize`. Throws Unsupported for an operator that nothing can run, and without
  /// `allows_fallback` for a kernel that only the interpreter can.
  CpuProgram(Graph fused, KernelCache& cache, bool allows_fallback);
  CpuProgram(const CpuProgram&) = delete;
  CpuProgram& operator=(const CpuProgram&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Launch>& launches() const { return launches_; }
  const std::vector<Temporary>& temporaries() const { return locations_.temporaries(); }
  /// Those of all the calls. None is loaded until it is first needed.
  std::vector<const CpuKernel*> kernels() const;

 private:
  Launch plan_launch(const Node& node, KernelCache& cache, bool allows_fallback, bool is_cold);
  Call plan_call(const Graph& body, const std::vector<Location>& ports, KernelCache& cache, bool is_cold);

  Graph graph_;
  Locations locations_;
  std::vector<Launch> launches_;
};

}  // namespace gkfuse
