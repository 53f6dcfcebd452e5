// Chooses which of a host's operators go into one region.
#pragma once

#include <vector>

#include "plugin/host/selection.h"

namespace gkfuse {

/// Whole operators that one node of the host can stand for, or a single node that gkfuse does not take.
struct Group {
  /// In ascending order.
  std::vector<NodeId> nodes;
  /// Nodes outside that must run first, though it may not read their results.
  std::vector<NodeId> predecessors;
};

struct Grouping {
  Selection host;
  /// They hold every node, in an order in which they can run. Which of a group's operators then share a kernel is for
  /// `cluster` to say.
  std::vector<Group> groups;
};

/// The host keeps the statements of `reasons`, and those that would hand a region a tensor of unknown rank.
Grouping select_and_group(const ImperativeGraph& graph, Reasons reasons, const HostOptions& options);

}  // namespace gkfuse
