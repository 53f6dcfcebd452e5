// A graph by the parts of the user's model.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

/// As many nodes as still make a picture that can be read.
constexpr size_t kNodesInPicture = 40;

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
  /// It is no scope of the user's, but some of its parent's own nodes, and has its parent's path.
  bool is_part = false;
};

/// Whether it is a kernel or another operator that costs time, unlike a constant or a reshape between kernels.
bool does_work(const Node& node);

/// Of the nodes that do work. A scope of one node is left to its parent, and one that only holds another is joined with
/// it. Where a large scope has many nodes of its own, they are split into parts.
ScopeTree scope_tree(const Graph& graph);

}  // namespace gkfuse
