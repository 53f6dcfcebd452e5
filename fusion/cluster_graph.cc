#include "fusion/cluster_graph.h"

#include <algorithm>

namespace gkfuse {
namespace {

/// How many clusters one merge may move. It keeps the total time linear in the graph.
constexpr size_t kMaxSearch = 1024;

}  // namespace

ClusterGraph::ClusterGraph(const Graph& graph) : users_(graph.value_count()), clusters_(graph.nodes().size()) {
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    const Node& node = graph.nodes()[id];
    cluster_of_.push_back(id);
    clusters_[id].members = {id};
    clusters_[id].position = id;
    for (const ValueId operand : node.operands) {
      if (!users_[operand].empty() && users_[operand].back() == id) continue;
      users_[operand].push_back(id);
      // A kernel has its own copy of a scalar constant.
      if (graph.producer(operand) && !(node.op->basic && graph.scalar(operand))) add_edge(*graph.producer(operand), id);
    }
    for (const Update& update : node.updates()) {
      for (const NodeId reader : users_[node.operands[update.operand]]) add_edge(reader, id);
    }
  }
}

void ClusterGraph::add_edge(NodeId from, NodeId to) {
  clusters_[from].neighbours[kForward].push_back(to);
  clusters_[to].neighbours[kBackward].push_back(from);
}

bool ClusterGraph::lies_between(ClusterId cluster, const Merge& plan) const {
  const size_t position = clusters_[cluster].position;
  return clusters_[plan.early].position < position && position < clusters_[plan.late].position;
}

std::variant<ClusterGraph::Merge, Reason> ClusterGraph::plan_merge(ClusterId a, ClusterId b) {
  Merge plan = clusters_[a].position < clusters_[b].position ? Merge{a, b} : Merge{b, a};
  const std::vector<NodeId>& successors = clusters_[plan.early].neighbours[kForward];
  const std::vector<NodeId>& predecessors = clusters_[plan.late].neighbours[kBackward];
  // The shorter list first: the other may be that of a value with a hundred thousand users.
  const bool successors_first = successors.size() < predecessors.size();
  for (const bool of_early : {successors_first, !successors_first}) {
    plan.takes_late_position = of_early;
    const auto is_in_the_way = [&](NodeId node) { return lies_between(cluster_of_[node], plan); };
    if (std::ranges::none_of(of_early ? successors : predecessors, is_in_the_way)) return plan;
  }
  for (const Direction direction : {kForward, kBackward}) {
    auto reached = search(plan, direction);
    if (const Reason* reason = std::get_if<Reason>(&reached)) return *reason;
    (direction == kForward ? plan.after : plan.before) = std::get<0>(std::move(reached));
  }
  return plan;
}

std::variant<std::vector<ClusterId>, Reason> ClusterGraph::search(const Merge& plan, Direction direction) {
  const auto [start, goal] =
      direction == kForward ? std::pair(plan.early, plan.late) : std::pair(plan.late, plan.early);
  ++searches_;
  std::vector<ClusterId> reached = {start};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const NodeId node : clusters_[reached[next]].neighbours[direction]) {
      const ClusterId cluster = cluster_of_[node];
      if (cluster == goal && next > 0) return Reason::kCycle;
      if (!lies_between(cluster, plan) || clusters_[cluster].last_search == searches_) continue;
      if (reached.size() > kMaxSearch) return Reason::kTooFarApart;
      clusters_[cluster].last_search = searches_;
      reached.push_back(cluster);
    }
  }
  reached.erase(reached.begin());
  std::ranges::sort(reached, {}, [&](ClusterId cluster) { return clusters_[cluster].position; });
  return reached;
}

ClusterId ClusterGraph::merge(const Merge& plan) {
  std::vector<size_t> positions = {clusters_[plan.early].position, clusters_[plan.late].position};
  for (const ClusterId cluster : plan.before) positions.push_back(clusters_[cluster].position);
  for (const ClusterId cluster : plan.after) positions.push_back(clusters_[cluster].position);
  std::ranges::sort(positions);
  const size_t middle = plan.before.size();
  for (size_t i = 0; i < plan.before.size(); ++i) clusters_[plan.before[i]].position = positions[i];
  for (size_t i = 0; i < plan.after.size(); ++i) clusters_[plan.after[i]].position = positions[middle + 2 + i];

  const ClusterId id = plan.early;
  Cluster& kept = clusters_[id];
  Cluster gone = std::exchange(clusters_[plan.late], {});
  kept.position = positions[middle + (plan.takes_late_position ? 1 : 0)];
  for (const NodeId node : gone.members) cluster_of_[node] = id;
  const auto seam = kept.members.insert(kept.members.end(), gone.members.begin(), gone.members.end());
  std::inplace_merge(kept.members.begin(), seam, kept.members.end());
  for (const Direction direction : {kForward, kBackward}) {
    std::vector<NodeId>& longer = kept.neighbours[direction];
    std::vector<NodeId>& shorter = gone.neighbours[direction];
    if (longer.size() < shorter.size()) longer.swap(shorter);
    std::ranges::copy_if(shorter, std::back_inserter(longer), [&](NodeId node) { return cluster_of_[node] != id; });
  }
  return id;
}

std::vector<ClusterId> ClusterGraph::in_order() const {
  std::vector<ClusterId> order;
  for (ClusterId id = 0; id < clusters_.size(); ++id) {
    if (cluster_of_[id] == id) order.push_back(id);
  }
  std::ranges::sort(order, {}, [&](ClusterId cluster) { return clusters_[cluster].position; });
  return order;
}

}  // namespace gkfuse
