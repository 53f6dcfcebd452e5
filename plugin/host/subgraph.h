// Cuts groups of operators out of a host's graph, and puts their fused forms back.
#pragma once

#include <optional>
#include <vector>

#include "plugin/host/grouping.h"

namespace gkfuse {

struct Subgraph {
  /// The nodes that the host drops. It keeps a reshape that is read outside the group, which costs it nothing.
  std::vector<NodeId> replaced;
  std::vector<NodeId> predecessors;
  /// Values of the host's graph, in the order of `graph`'s ports. An updated input goes by its first version.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// What the host said of the inputs, with -1 for an unknown extent.
  std::vector<Ints> input_shapes;
  Graph graph;
};

/// By group. Empty for one that has nothing to compute.
std::vector<std::optional<Subgraph>> extract_subgraphs(const HostGraph& host, const std::vector<Group>& groups);

/// With all the graph's inputs, and those of its outputs that do not share an input's memory.
Subgraph extract_whole(const HostGraph& host);

/// The host's graph as it will run, with the nodes of each subgraph's `graph` in place of those that it replaces.
Graph splice_subgraphs(const HostGraph& host, const std::vector<Group>& groups,
                       const std::vector<std::optional<Subgraph>>& subgraphs);

}  // namespace gkfuse
