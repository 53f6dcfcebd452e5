// Sharing a group costs two operators nothing, but it may stand in the way of a better pairing, by closing a cycle
// through the host's own nodes. So pairs merge in the order of the bytes that one kernel could save.
#include "plugin/host/grouping.h"

#include <algorithm>
#include <set>

#include "fusion/cluster_graph.h"
#include "fusion/passes/marks.h"
#include "schedule/cpu/tiling.h"

namespace gkfuse {
namespace {

/// Bounds what one failure leaves unfused, and how many tensors the host must hold at once.
constexpr size_t kMaxGroupOperators = 512;
/// Each reader of a tensor is paired with this many of the readers before it.
constexpr size_t kSiblingReach = 3;
/// Pairs are of one class if the heaviest saves at most this many times the bytes of the lightest.
constexpr int64_t kClassRatio = 4;
/// Operators on tensors up to this size take less time than the host needs to launch them.
constexpr int64_t kSmallBytes = int64_t{64} << 10;

struct Pair {
  NodeId first;
  NodeId second;
  int64_t saved_bytes;
};

/// For a tensor of open rank, whose two sides must be in one group.
constexpr int64_t kInseparable = INT64_MAX;

/// Whether it has an open rank, or is arithmetic on the shape of a tensor that has one.
bool is_inner(const Selection& host, ValueId value) {
  const ImperativeGraph& graph = host.graph();
  const std::optional<NodeId> producer = host.skeleton().producer(value);
  const auto is_open = [&](ValueId operand) { return graph.has_open_rank(operand); };
  return is_open(value) || (producer && graph.statement(*producer).is_folded &&
                            std::ranges::any_of(graph.statement(*producer).unread, is_open));
}

std::vector<Pair> find_pairs(const Selection& host, const ClusterGraph& clusters) {
  const Graph& graph = host.skeleton();
  std::vector<Pair> pairs;
  std::vector<Pair> siblings;
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const std::vector<NodeId>& users = clusters.users(value);
    const int64_t count = graph.type(value).stored_count().estimate();
    const int64_t bytes = graph.type(value).bytes().estimate();
    const std::optional<NodeId> producer = graph.producer(value);
    std::vector<NodeId> readers;
    for (const NodeId user : users) {
      if (!host.is_taken(user)) continue;
      const bool is_broadcast = count < graph.type(graph.nodes()[user].result()).stored_count().estimate();
      // A learning rate would join all the updates, and the host would have to hold every gradient until then.
      if (count == 1 && is_broadcast && users.size() > 1 && !is_inner(host, value)) continue;
      if (producer && host.is_taken(*producer))
        pairs.push_back({*producer, user,
                         is_inner(host, value) ? kInseparable
                         : users.size() == 1   ? 2 * bytes
                                               : bytes});
      if (count == 1 || is_broadcast) continue;
      for (size_t back = 1; back <= std::min(kSiblingReach, readers.size()); ++back) {
        siblings.push_back({readers[readers.size() - back], user, bytes});
      }
      readers.push_back(user);
    }
  }
  for (const Hazard& hazard : host.hazards()) {
    if (!hazard.follows_write || !host.is_taken(hazard.before) || !host.is_taken(hazard.after)) continue;
    // A step counter would join all the updates, as a learning rate would.
    const bool is_scalar = graph.type(hazard.owner).stored_count() == 1;
    const bool is_broadcast = graph.type(graph.nodes()[hazard.after].result()).stored_count() != 1;
    if (!is_scalar || !is_broadcast)
      pairs.push_back({hazard.before, hazard.after, graph.type(hazard.owner).bytes().estimate()});
  }
  pairs.insert(pairs.end(), siblings.begin(), siblings.end());
  std::ranges::stable_sort(pairs, std::greater(), &Pair::saved_bytes);
  return pairs;
}

/// Whether the pair needs no second try.
bool try_merge(const Graph& graph, ClusterGraph& clusters, const Pair& pair) {
  // A region is one node to the host, which can run it in one place and at one time only.
  const Marks& first = graph.nodes()[pair.first].source.marks;
  const Marks& second = graph.nodes()[pair.second].source.marks;
  if (parted_by(first, second) || first.is_duplicate() != second.is_duplicate()) return true;
  const ClusterId a = clusters.cluster_of(pair.first);
  const ClusterId b = clusters.cluster_of(pair.second);
  const bool is_too_large = clusters.members(a).size() + clusters.members(b).size() > kMaxGroupOperators;
  if (a == b || (is_too_large && pair.saved_bytes != kInseparable)) return true;
  const auto plan = clusters.plan_merge(a, b);
  if (std::holds_alternative<Reason>(plan)) return false;
  clusters.merge(std::get<ClusterGraph::Merge>(plan));
  return true;
}

/// A cycle through operators that we take lapses once those have merged, so the heavier pairs are tried again before
/// each lighter class.
void merge_all(const Graph& graph, ClusterGraph& clusters, const std::vector<Pair>& pairs) {
  std::vector<Pair> open;
  for (auto next = pairs.begin(); next != pairs.end();) {
    const int64_t lightest = next->saved_bytes / kClassRatio;
    for (; next != pairs.end() && next->saved_bytes >= lightest; ++next) open.push_back(*next);
    while (std::erase_if(open, [&](const Pair& pair) { return try_merge(graph, clusters, pair); }) > 0) {
    }
  }
}

/// Joins the small groups that read one scalar, such as the updates of an optimizer's biases, so that they can share a
/// launch.
void merge_small_groups(const Selection& host, ClusterGraph& clusters) {
  const Graph& graph = host.skeleton();
  const auto is_small_value = [&](ValueId value) { return at_most(graph.type(value).bytes()) <= kSmallBytes; };
  const auto is_small = [&](NodeId id) {
    const Node& node = graph.nodes()[id];
    return host.is_taken(id) && std::ranges::all_of(node.operands, is_small_value) &&
           std::ranges::all_of(node.results, is_small_value);
  };
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    if (graph.type(value).stored_count() != 1) continue;
    std::optional<NodeId> previous;
    for (const NodeId user : clusters.users(value)) {
      if (!std::ranges::all_of(clusters.members(clusters.cluster_of(user)), is_small)) continue;
      if (previous) try_merge(graph, clusters, {*previous, user, 0});
      previous = user;
    }
  }
}

/// By node: those that come first because of an order or of the memory that both touch.
std::vector<std::vector<NodeId>> hidden_predecessors(const Selection& host) {
  std::vector<std::vector<NodeId>> found(host.skeleton().nodes().size());
  for (const auto& [before, after] : host.graph().orders()) found[after].push_back(before);
  for (const Hazard& hazard : host.hazards()) found[hazard.after].push_back(hazard.before);
  return found;
}

std::vector<Group> group_operators(const Selection& host, const HostOptions& options) {
  ClusterGraph clusters(host.skeleton());
  const std::vector<std::vector<NodeId>> hidden = hidden_predecessors(host);
  for (NodeId id = 0; id < hidden.size(); ++id) {
    for (const NodeId earlier : hidden[id]) clusters.add_edge(earlier, id);
  }
  if (!options.disabled_passes.contains("cluster")) {
    merge_all(host.skeleton(), clusters, find_pairs(host, clusters));
    merge_small_groups(host, clusters);
  }

  std::vector<Group> groups;
  for (const ClusterId id : clusters.in_order()) {
    std::set<NodeId> predecessors;
    for (const NodeId member : clusters.members(id)) {
      for (const NodeId earlier : hidden[member]) {
        if (clusters.cluster_of(earlier) != id) predecessors.insert(earlier);
      }
    }
    groups.push_back({clusters.members(id), {predecessors.begin(), predecessors.end()}});
  }
  return groups;
}

/// The statements that gkfuse takes on either side of an inner value that leaves its group.
std::vector<NodeId> find_separated(const Selection& host, const std::vector<Group>& groups) {
  const Graph& graph = host.skeleton();
  std::vector<const Group*> group_of(graph.nodes().size());
  for (const Group& group : groups) {
    for (const NodeId id : group.nodes) group_of[id] = &group;
  }
  std::vector<NodeId> found;
  for (NodeId id = 0; id < group_of.size(); ++id) {
    for (const ValueId operand : graph.nodes()[id].operands) {
      if (is_inner(host, operand) && group_of[*graph.producer(operand)] != group_of[id])
        found.insert(found.end(), {*graph.producer(operand), id});
    }
  }
  for (const Port& output : graph.outputs()) {
    if (is_inner(host, output.value)) found.push_back(*graph.producer(output.value));
  }
  std::erase_if(found, [&](NodeId id) { return !host.is_taken(id); });
  return found;
}

}  // namespace

Grouping select_and_group(const ImperativeGraph& graph, Reasons reasons, const HostOptions& options) {
  while (true) {
    Selection host(graph, reasons);
    std::vector<Group> groups = group_operators(host, options);
    const std::vector<NodeId> separated = find_separated(host, groups);
    if (separated.empty()) return {std::move(host), std::move(groups)};
    for (const NodeId id : separated) reasons[id] = "the host must hold a tensor beside it whose rank it does not know";
  }
}

}  // namespace gkfuse
