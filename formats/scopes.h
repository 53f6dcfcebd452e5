// A graph by the parts of the user's model.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

struct ScopeTree {
  /// From the root, such as "encoder.3", and from its parent.
  std::string path;
  std::string name;
  /// Those that are in none of its children.
  std::vector<NodeId> nodes = {};
  /// In the order in which they begin to run.
  std::vector<ScopeTree> children = {};
  /// With those of its children.
  size_t node_count = 0;
};

/// Whether it is a kernel or another operator that costs time, unlike a constant or a reshape between kernels.
bool does_work(const Node& node);

/// Of the nodes that do work. A scope of one node is left to its parent, and one that only holds another is joined with
/// it. Where a large scope has many nodes of its own, they get children that are named "part 1" and so on.
ScopeTree scope_tree(const Graph& graph);

/// The nodes in the scope `path` or below it. What they get from the rest is an input, and what they give to it an
/// output. It is for looking at. Throws BadInput if there are none.
Graph within_scope(const Graph& graph, std::string_view path);

}  // namespace gkfuse
