// A fused graph, compiled and ready to run.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/kernel_cache.h"
#include "plugin/memory_plan.h"

namespace gkfuse {

/// Which of a graph's inputs and outputs, counted in that order, holds the memory of one of its results.
size_t port_of(const Graph& graph, ValueId result);

class Program {
 public:
  /// Where a buffer lives.
  struct Place {
    enum class Kind : uint8_t { kPort, kConstant, kArena };

    Kind kind;
    /// Of the port, of the constant's node, or into the arena's plan.
    size_t index;
  };

  struct Launch {
    const Node* node;
    /// The operands, then the results.
    std::vector<Place> ports;
    /// Null if the interpreter runs the kernel.
    std::shared_ptr<const CpuKernel> code;
    /// What the code's buffers are.
    std::vector<Place> buffers;
  };

  /// Needs a graph from `optimize` with static shapes. Throws Unsupported for an operator that nothing can run, and
  /// without `allows_fallback` for a kernel that only the interpreter can.
  Program(Graph fused, KernelCache& cache, bool allows_fallback);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Launch>& launches() const { return launches_; }
  /// The intermediates between kernels and the kernels' workspaces.
  const MemoryPlan& arena() const { return arena_; }
  /// For each thread.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  /// The arena and the scratch memory together, with room to align them.
  int64_t workspace_bytes(int threads) const;

 private:
  void place_ports();
  Launch compile(const Node& node, KernelCache& cache, bool allows_fallback);
  Place place_of(ValueId value);
  Place reserve(int64_t bytes);

  Graph graph_;
  /// By value: the one whose memory it uses, through views and updates in place.
  std::vector<ValueId> owners_;
  std::vector<std::optional<Place>> places_;
  std::vector<Lifetime> lifetimes_;
  std::vector<Launch> launches_;
  MemoryPlan arena_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace gkfuse
