// A fused graph, compiled and ready to run.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/codegen.h"
#include "backends/cpu/loader.h"
#include "plugin/memory_plan.h"

namespace gkfuse {

class Program {
 public:
  /// Where a buffer lives: in the memory of an input, a constant or an output, or else in the arena.
  struct Place {
    std::optional<ValueId> tensor;
    /// Into the arena's plan.
    size_t slot = 0;
  };

  struct Launch {
    const Node* node;
    /// Empty if the interpreter runs the kernel.
    std::optional<LoadedObject> code;
    std::vector<CpuObject::Stage> stages;
    std::vector<StageEntry> entries;
    /// What the code's buffers are. For the interpreter, the operands and then the results.
    std::vector<Place> buffers;
  };

  /// Needs a graph from `optimize` with static shapes. Throws Unsupported for an operator that nothing can run, and
  /// without `allows_fallback` for a kernel that only the interpreter can.
  Program(Graph fused, bool allows_fallback);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  const std::vector<Launch>& launches() const { return launches_; }
  /// The intermediates between kernels and the kernels' workspaces.
  const MemoryPlan& arena() const { return arena_; }
  /// For each thread.
  int64_t scratch_bytes() const { return scratch_bytes_; }
  /// The value whose tensor holds a result.
  ValueId owner(ValueId value) const { return owners_[value]; }

 private:
  void find_owners();
  Launch compile(const Node& node, bool allows_fallback);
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
