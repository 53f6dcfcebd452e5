// Nodes merged into clusters, in a graph that stays acyclic.
//
// The clusters are kept in a topological order, and a path between two of them can pass only through those that lie
// between them in it. So a merge searches and reorders just that stretch, as in Pearce and Kelly's dynamic topological
// sort. Nearly always one of the two has no neighbour in the stretch, and there is nothing to search.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "fusion/kernel/reason.h"
#include "ir/graph.h"

namespace gkfuse {

/// A cluster goes by one of its nodes.
using ClusterId = NodeId;

class ClusterGraph {
 public:
  /// How the clusters between two others must move for those to merge.
  struct Merge {
    ClusterId early;
    ClusterId late;
    /// Those that lead to `late`, and those that `early` leads to. If only one was needed, the other is empty too.
    std::vector<ClusterId> before = {};
    std::vector<ClusterId> after = {};
    bool takes_late_position = false;
  };

  /// A cluster for each node. An update in place comes after every other reader of what it replaces.
  explicit ClusterGraph(const Graph& graph);

  /// Keeps `from` before `to`, which comes later in the graph. For use before the first merge.
  void add_edge(NodeId from, NodeId to);

  ClusterId cluster_of(NodeId node) const { return cluster_of_[node]; }
  /// In ascending order.
  const std::vector<NodeId>& members(ClusterId cluster) const { return clusters_[cluster].members; }
  const std::vector<NodeId>& users(ValueId value) const { return users_[value]; }

  std::variant<Merge, Reason> plan_merge(ClusterId a, ClusterId b);
  ClusterId merge(const Merge& plan);

  std::vector<ClusterId> in_order() const;

 private:
  enum Direction : uint8_t { kForward, kBackward };

  struct Cluster {
    std::vector<NodeId> members;
    /// Nodes, by direction. They may repeat, and may have joined this cluster since.
    std::array<std::vector<NodeId>, 2> neighbours;
    size_t position = 0;
    size_t last_search = 0;
  };

  bool lies_between(ClusterId cluster, const Merge& plan) const;
  /// The clusters in the stretch that one end reaches.
  std::variant<std::vector<ClusterId>, Reason> search(const Merge& plan, Direction direction);

  std::vector<std::vector<NodeId>> users_;
  std::vector<ClusterId> cluster_of_;
  std::vector<Cluster> clusters_;
  size_t searches_ = 0;
};

}  // namespace gkfuse
