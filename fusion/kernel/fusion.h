// A candidate for a kernel, as a view of its graph.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

/// Basic operators of one graph that might become a kernel. Scalar constants are not listed; any fusion may use them.
struct Fusion {
  const Graph& graph;
  /// In ascending order.
  std::vector<NodeId> nodes;
  /// The values that must reach memory.
  std::vector<ValueId> outputs;

  /// A kernel's whole body.
  static Fusion of_body(const Graph& body);

  /// The place in `nodes` of the node that defines `value`, if it is there.
  std::optional<size_t> place_of(ValueId value) const {
    const std::optional<NodeId> producer = graph.producer(value);
    if (!producer) return std::nullopt;
    const auto found = std::ranges::lower_bound(nodes, *producer);
    return found != nodes.end() && *found == *producer ? std::optional<size_t>(found - nodes.begin()) : std::nullopt;
  }

  /// What it reads from memory, in the order of first use.
  std::vector<ValueId> inputs() const;

  const Node& node_at(size_t place) const { return graph.nodes()[nodes[place]]; }
};

/// A kernel's whole body. Clustering makes only sound ones, but a saved graph may hold any. Throws Unsupported.
Fusion fusion_of_body(const Graph& body, size_t max_ops);

}  // namespace gkfuse
