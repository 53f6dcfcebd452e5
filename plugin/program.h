// A fused graph as launches of kernels, with a place for each buffer. Its extents may still be symbols.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernel_cache.h"

namespace gkfuse {

/// Which of a graph's inputs and outputs, counted in that order, holds the memory of one of its results.
size_t port_of(const Graph& graph, ValueId result);

class Program {
 public:
  /// Where a buffer lives.
  struct Place {
    enum class Kind : uint8_t { kPort, kConstant, kTemporary };

    Kind kind;
    /// Of the port, of the constant's node, or of the temporary.
    size_t index;
  };

  /// An intermediate between kernels or a kernel's workspace, which is in use from one launch to another.
  struct Temporary {
    size_t first;
    size_t last;
    Extent bytes;
  };

  struct Call {
    std::shared_ptr<const CpuKernel> code;
    /// What the code's buffers are, and what its symbols stand for.
    std::vector<Place> buffers;
    Bindings sizes;
  };

  struct Launch {
    const Node* node;
    /// The operands, then the results.
    std::vector<Place> ports;
    /// They do not depend on each other. Empty if the interpreter runs the kernel.
    std::vector<Call> calls;
  };

  /// Needs a graph from `optimize`. Throws Unsupported for an operator that nothing can run, and without
  /// `allows_fallback` for a kernel that only the interpreter can.
  Program(Graph fused, KernelCache& cache, bool allows_fallback);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Launch>& launches() const { return launches_; }
  const std::vector<Temporary>& temporaries() const { return temporaries_; }
  /// Those of all the calls. None is loaded until it is first needed.
  std::vector<const CpuKernel*> kernels() const;

 private:
  void place_ports();
  Launch plan_launch(const Node& node, KernelCache& cache, bool allows_fallback);
  Call plan_call(const Graph& body, const std::vector<Place>& ports, KernelCache& cache);
  Place place_of(ValueId value);
  Place reserve(Extent bytes);

  Graph graph_;
  /// By value: the one whose memory it uses, through views and updates in place.
  std::vector<ValueId> owners_;
  std::vector<std::optional<Place>> places_;
  std::vector<Temporary> temporaries_;
  std::vector<Launch> launches_;
};

}  // namespace gkfuse
