// Greedy merging of pairs: a producer with its consumer, or two readers of one tensor.
//
// The pieces of one source operator go first, then the pairs that keep the most bytes out of memory. Among equals the
// smallest clusters go first, so that sizes double and a node is analysed a logarithmic number of times. A refusal may
// lapse when either side grows, so the rounds repeat until one merges nothing; the last round's refusals are the reasons.
#include "fusion/cluster.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "fusion/cluster_graph.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

/// Each reader of a tensor is paired with this many of the readers before it.
constexpr size_t kSiblingReach = 3;
/// Estimates this close are a tie, which one kernel wins: it needs less memory.
constexpr double kTie = 1.05;

struct Candidate {
  NodeId first;
  NodeId second;
  bool has_one_source;
  int64_t bytes;
  /// The logarithm of the pair's size when it was queued.
  int scale = 0;

  auto rank() const { return std::tuple(has_one_source, bytes, -scale, -int64_t{second}, first); }
  bool operator<(const Candidate& other) const { return rank() < other.rank(); }
};

class Clusterer {
 public:
  Clusterer(const Graph& graph, const Target& target)
      : graph_(graph), target_(target), clusters_(graph), is_result_(graph.value_count()), is_updated_(graph.value_count()) {
    for (const Port& result : graph.results()) {
      is_result_[result.value] = true;
      if (graph.storage(result.value) != result.value) is_updated_[graph.storage(result.value)] = true;
    }
    for (NodeId id = 0; id < graph.nodes().size(); ++id) {
      const bool is_kernel = is_fusible(id) && !is_view(id);
      estimates_.push_back(is_kernel ? std::get<Estimate>(estimate(region_of(id, id))) : Estimate{});
    }
  }

  void merge_all() {
    std::vector<Candidate> open = candidates();
    for (bool has_merged = true; has_merged;) {
      has_merged = false;
      std::priority_queue<Candidate> queue({}, std::exchange(open, {}));
      while (!queue.empty()) {
        Candidate pair = queue.top();
        queue.pop();
        const ClusterId a = clusters_.cluster_of(pair.first);
        const ClusterId b = clusters_.cluster_of(pair.second);
        if (a == b) continue;
        if (const int scale = std::bit_width(size_of(a, b) - 2); scale > pair.scale) {
          pair.scale = scale;
          queue.push(pair);
        } else if (try_merge(a, b)) {
          has_merged = true;
        } else {
          open.push_back(pair);
        }
      }
    }
  }

  Partition partition() const {
    Partition result;
    std::vector<size_t> part_of(graph_.nodes().size());
    for (const ClusterId id : clusters_.in_order()) {
      part_of[id] = result.parts.size();
      result.parts.push_back({region_of(id, id), estimates_[id].pattern});
      for (const NodeId member : clusters_.members(id)) {
        for (const ValueId operand : graph_.nodes()[member].operands) {
          const std::optional<NodeId> producer = graph_.producer(operand);
          if (!producer || graph_.nodes()[*producer].is(Op::kConstant)) continue;
          const ClusterId source = clusters_.cluster_of(*producer);
          const std::optional<Reason> reason = source == id ? std::nullopt : known_refusal(source, id);
          if (reason) result.reasons[{part_of[source], part_of[id]}] = *reason;
        }
      }
    }
    return result;
  }

 private:
  struct Refusal {
    /// Clusters only grow, so the refusal stands for as long as this does.
    size_t size;
    Reason reason;
  };

  bool is_fusible(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return node.op->basic && !node.is(Op::kConstant) && graph_.type(node.result()).stored_count() != 0;
  }

  /// A reshape needs no kernel, unless its result must outlast its operand's memory.
  bool is_view(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return node.is(Op::kReshape) && !is_result_[node.result()] && !is_updated_[graph_.storage(node.operands[0])];
  }

  size_t size_of(ClusterId a, ClusterId b) const { return clusters_.members(a).size() + clusters_.members(b).size(); }
  static uint64_t key_of(ClusterId a, ClusterId b) { return uint64_t{std::min(a, b)} << 32 | std::max(a, b); }

  std::vector<Candidate> candidates() const {
    std::vector<Candidate> found;
    for (ValueId value = 0; value < graph_.value_count(); ++value) {
      const int64_t bytes = graph_.type(value).bytes().estimate();
      const auto add = [&](NodeId first, NodeId second, int64_t saved) {
        const Source& source = graph_.nodes()[first].source;
        const bool has_one_source = !source.name.empty() && source == graph_.nodes()[second].source;
        if (is_fusible(first) && is_fusible(second)) found.push_back({first, second, has_one_source, saved});
      };
      std::vector<NodeId> readers;
      for (const NodeId user : clusters_.users(value)) {
        if (const std::optional<NodeId> producer = graph_.producer(value)) add(*producer, user, 2 * bytes);
        // Sharing a broadcast operand saves next to nothing, and would tie unrelated loops together.
        const int64_t written = graph_.type(graph_.nodes()[user].result()).stored_count().estimate();
        if (graph_.scalar(value) || graph_.type(value).stored_count().estimate() < written) continue;
        for (size_t back = 1; back <= std::min(kSiblingReach, readers.size()); ++back) add(readers[readers.size() - back], user, bytes);
        readers.push_back(user);
      }
    }
    return found;
  }

  Region region_of(ClusterId a, ClusterId b) const {
    Region region{graph_, {}, {}};
    std::ranges::set_union(clusters_.members(a), clusters_.members(b), std::back_inserter(region.nodes));
    const auto is_outside = [&](NodeId user) { return clusters_.cluster_of(user) != a && clusters_.cluster_of(user) != b; };
    for (const NodeId id : region.nodes) {
      for (const ValueId value : graph_.nodes()[id].results) {
        if (is_result_[value] || std::ranges::any_of(clusters_.users(value), is_outside)) region.outputs.push_back(value);
      }
    }
    return region;
  }

  std::variant<Estimate, Reason> estimate(const Region& region) const {
    const std::variant<LoopSpace, Reason> space = build_loop_space(region);
    if (const Reason* reason = std::get_if<Reason>(&space)) return *reason;
    return target_.estimate(std::get<LoopSpace>(space));
  }

  std::optional<Reason> known_refusal(ClusterId a, ClusterId b) const {
    if (!is_fusible(a) || !is_fusible(b)) return Reason::kNotFusible;
    if (size_of(a, b) > target_.max_kernel_ops()) return Reason::kTooLarge;
    const auto known = refusals_.find(key_of(a, b));
    return known != refusals_.end() && known->second.size == size_of(a, b) ? std::optional(known->second.reason) : std::nullopt;
  }

  bool try_merge(ClusterId a, ClusterId b) {
    if (known_refusal(a, b)) return false;
    const auto refuse = [&](Reason reason) {
      const bool has_view = estimates_[a].pattern.empty() || estimates_[b].pattern.empty();
      refusals_[key_of(a, b)] = {size_of(a, b), has_view && reason == Reason::kNoGain ? Reason::kFreeView : reason};
      return false;
    };
    const auto plan = clusters_.plan_merge(a, b);
    if (const Reason* reason = std::get_if<Reason>(&plan)) return refuse(*reason);
    const auto merged = estimate(region_of(a, b));
    if (const Reason* reason = std::get_if<Reason>(&merged)) return refuse(*reason);
    const double apart = estimates_[a].nanoseconds + estimates_[b].nanoseconds;
    if (std::get<Estimate>(merged).nanoseconds > apart * kTie) return refuse(Reason::kNoGain);
    estimates_[clusters_.merge(std::get<ClusterGraph::Merge>(plan))] = std::get<Estimate>(merged);
    return true;
  }

  const Graph& graph_;
  const Target& target_;
  ClusterGraph clusters_;
  std::vector<bool> is_result_;
  std::vector<bool> is_updated_;
  /// By cluster.
  std::vector<Estimate> estimates_;
  std::unordered_map<uint64_t, Refusal> refusals_;
};

}  // namespace

Partition cluster(const Graph& graph, const Target& target) {
  Clusterer clusterer(graph, target);
  clusterer.merge_all();
  return clusterer.partition();
}

Partition one_kernel_each(const Graph& graph, const Target& target) { return Clusterer(graph, target).partition(); }

}  // namespace gkfuse
