// What a graph promises its caller about memory, which no pass may change.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace gkfuse {

struct Edge {
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  /// By input.
  std::vector<bool> is_updated;
  /// By output: the input whose last version it is, and whose memory it so shares. Every other has memory of its own.
  std::vector<std::optional<size_t>> left_in;

  explicit Edge(const Graph& graph);
  bool operator==(const Edge&) const = default;
};

/// Checks that a fused graph has its source's edge, and that each output with memory of its own has a kernel that
/// writes it and no other port. A breach is a fault of ours, and throws std::logic_error.
void verify_edge(const Edge& source, const Graph& fused);

}  // namespace gkfuse
