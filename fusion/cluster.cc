// Greedy merging of pairs: a producer with its consumer, or two readers of one tensor.
//
// The pieces of one source operator go first, then the pairs that keep the most bytes out of memory. Among equals the
// smallest clusters go first, so that sizes double and a node is analysed a logarithmic number of times. A refusal may
// lapse when either side grows, so the rounds repeat until one merges nothing; the last round's refusals are the
// reasons.
//
// Then each cluster that normalises rows gathers the products around it, as stages of one kernel.
#include "fusion/cluster.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include "fusion/cluster_graph.h"
#include "fusion/passes/marks.h"
#include "fusion/stage_pairs.h"

namespace gkfuse {
namespace {

constexpr std::string_view kLibraryPattern = "library";
/// Each reader of a tensor is paired with this many of the readers before it.
constexpr size_t kSiblingReach = 3;
/// Estimates this close are a tie, which one kernel wins: it needs less memory.
constexpr double kTie = 1.05;
/// Within one source operator the tie is wider, since cutting it makes a temporary that its user never asked for.
constexpr double kTieInOneSource = 1.25;

struct Candidate {
  NodeId first;
  NodeId second;
  bool has_one_source;
  int64_t bytes;

  auto urgency() const { return std::pair(has_one_source, bytes); }
  auto rank() const { return std::tuple(urgency(), -int64_t{second}, first); }
};

class Clusterer {
 public:
  Clusterer(const Graph& graph, const Target& target, Estimator& estimator)
      : graph_(graph),
        target_(target),
        estimator_(estimator),
        clusters_(graph),
        is_result_(graph.value_count()),
        is_updated_(graph.value_count()),
        has_variance_(graph.value_count()) {
    for (const Port& result : graph.results()) {
      is_result_[result.value] = true;
      if (graph.storage(result.value) != result.value) is_updated_[graph.storage(result.value)] = true;
    }
    std::optional<NodeId> last_unknown;
    for (NodeId id = 0; id < graph.nodes().size(); ++id) {
      const Node& node = graph.nodes()[id];
      const bool has_work = node.op->basic && !node.is(Op::kConstant) && graph.type(node.result()).stored_count() != 0;
      Facts& facts = facts_.emplace_back();
      facts.is_fusible = has_work && !target.has_library_kernel(node);
      facts.is_flat = facts.is_fusible && is_flat(node);
      if (!facts.is_fusible || is_view(id)) facts.estimate = Estimate{};
      if (has_work && !facts.is_fusible) facts.estimate = Estimate{kLibraryPattern, INFINITY};
      if (node.is(Op::kReduceVariance)) has_variance_[node.operands[0]] = true;
      // We cannot see what such operators do besides their results, so they keep their order.
      if (!node.op->basic && last_unknown) clusters_.add_edge(*last_unknown, id);
      if (!node.op->basic) last_unknown = id;
    }
  }

  void merge_all() {
    std::vector<Candidate> open = candidates();
    for (size_t before = SIZE_MAX; std::exchange(before, merges_) != merges_;) {
      const std::vector<Candidate> round = std::exchange(open, {});
      for (auto first = round.begin(); first != round.end();) {
        const auto last =
            std::find_if(first, round.end(), [&](const Candidate& pair) { return pair.urgency() != first->urgency(); });
        merge_by_size({std::exchange(first, last), last}, open);
      }
    }
  }

  void merge_stages() {
    std::vector<ClusterId> open;
    for (const ClusterId id : clusters_.in_order()) {
      if (is_fusible(id) && normalises_rows(graph_, clusters_.members(id))) open.push_back(id);
    }
    for (const NodeId member : open) {
      for (bool has_grown = true; has_grown;) {
        const ClusterId group = clusters_.cluster_of(member);
        has_grown = std::ranges::any_of(stage_partners(graph_, clusters_, group), [&](ClusterId partner) {
          const bool may_join = !would_run_early(group, partner) && !would_run_early(partner, group);
          return may_join && !fixed_refusal(group, partner) &&
                 merge_if_gaining(group, partner, kTie, /*in_stages=*/true);
        });
      }
    }
  }

  Partition partition() {
    Partition result;
    for (const ClusterId id : clusters_.in_order()) {
      result.push_back({fusion_of(id, id), estimate_of(id)});
      for (const NodeId member : clusters_.members(id)) {
        for (const ValueId operand : graph_.nodes()[member].operands) {
          const std::optional<NodeId> producer = graph_.producer(operand);
          if (!producer || graph_.nodes()[*producer].is(Op::kConstant)) continue;
          const ClusterId source = clusters_.cluster_of(*producer);
          if (source == id) continue;
          const std::optional<Reason> reason =
              would_run_early(member, *producer) ? Reason::kRecomputedLater : known_refusal(source, id);
          if (reason) result.back().cuts[operand] = *reason;
          // A kernel that has grown by a stage was not paired with its neighbours again.
          if (!reason && merges_ > 0) result.back().cuts[operand] = Reason::kMatmulStandsAlone;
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

  struct Facts {
    bool is_fusible = false;
    /// Elementwise on tensors of one size. Two such clusters that touch always gain by merging.
    bool is_flat = false;
    /// Worked out when it is first needed.
    std::optional<Estimate> estimate;
  };

  bool is_fusible(NodeId id) const { return facts_[id].is_fusible; }

  const Marks& marks_of(NodeId id) const { return graph_.nodes()[id].source.marks; }

  /// A copy for late readers joins only those, or its result would be kept after all.
  bool would_run_early(NodeId id, NodeId partner) const {
    return marks_of(id).is_duplicate() && !marks_of(partner).is_duplicate();
  }

  bool is_flat(const Node& node) const {
    const TensorType& result = graph_.type(node.result());
    const auto is_alike = [&](ValueId operand) {
      const TensorType& type = graph_.type(operand);
      return target_.chains_freely(type.dtype) && (graph_.scalar(operand) || type.shape == result.shape);
    };
    return is_elementwise(*node.op->basic) && target_.chains_freely(result.dtype) &&
           std::ranges::all_of(node.operands, is_alike);
  }

  /// A reshape needs no kernel, unless its result must outlast its operand's memory.
  bool is_view(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return node.is(Op::kReshape) && !is_result_[node.result()] && !is_updated_[graph_.storage(node.operands[0])];
  }

  /// A batch norm's sums wait to see whether the kernel that makes their operand will take them, since that saves more.
  bool is_statistic(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return (node.is(Op::kReduceVariance) || node.is(Op::kReduceSum)) && has_variance_[node.operands[0]];
  }

  size_t size_of(ClusterId a, ClusterId b) const { return clusters_.members(a).size() + clusters_.members(b).size(); }
  static uint64_t key_of(ClusterId a, ClusterId b) { return uint64_t{std::min(a, b)} << 32 | std::max(a, b); }

  std::vector<Candidate> candidates() const {
    std::vector<Candidate> found;
    for (ValueId value = 0; value < graph_.value_count(); ++value) {
      const int64_t bytes = graph_.type(value).bytes().estimate();
      const auto add = [&](NodeId first, NodeId second, int64_t saved) {
        const Source& source = graph_.nodes()[first].source;
        const bool has_one_source = !source.name.empty() && source == graph_.nodes()[second].source &&
                                    is_statistic(first) == is_statistic(second);
        if (is_fusible(first) && is_fusible(second) && !would_run_early(second, first))
          found.push_back({first, second, has_one_source, saved});
      };
      std::vector<NodeId> readers;
      for (const NodeId user : clusters_.users(value)) {
        if (const std::optional<NodeId> producer = graph_.producer(value)) add(*producer, user, 2 * bytes);
        // Sharing a broadcast operand saves next to nothing, and would tie unrelated loops together.
        const int64_t written = graph_.type(graph_.nodes()[user].result()).stored_count().estimate();
        if (graph_.scalar(value) || graph_.type(value).stored_count().estimate() < written ||
            marks_of(user).is_duplicate())
          continue;
        for (size_t back = 1; back <= std::min(kSiblingReach, readers.size()); ++back)
          add(readers[readers.size() - back], user, bytes);
        readers.push_back(user);
      }
    }
    std::ranges::sort(found, std::greater(), &Candidate::rank);
    return found;
  }

  /// Tries pairs of one urgency, the smallest first, and adds those that stay apart to `refused`.
  void merge_by_size(std::vector<Candidate> waiting, std::vector<Candidate>& refused) {
    for (size_t limit = 2; !waiting.empty(); limit *= 2) {
      for (const Candidate& pair : std::exchange(waiting, {})) {
        const ClusterId a = clusters_.cluster_of(pair.first);
        const ClusterId b = clusters_.cluster_of(pair.second);
        if (a == b || size_of(a, b) > target_.max_kernel_ops()) continue;
        if (size_of(a, b) > limit) {
          waiting.push_back(pair);
        } else if (!try_merge(a, b, pair.has_one_source ? kTieInOneSource : kTie)) {
          refused.push_back(pair);
        }
      }
    }
  }

  Fusion fusion_of(ClusterId a, ClusterId b) const {
    Fusion fusion{graph_, {}, {}};
    std::ranges::set_union(clusters_.members(a), clusters_.members(b), std::back_inserter(fusion.nodes));
    const auto is_outside = [&](NodeId user) {
      return clusters_.cluster_of(user) != a && clusters_.cluster_of(user) != b;
    };
    for (const NodeId id : fusion.nodes) {
      for (const ValueId value : graph_.nodes()[id].results) {
        if (is_result_[value] || std::ranges::any_of(clusters_.users(value), is_outside))
          fusion.outputs.push_back(value);
      }
    }
    return fusion;
  }

  Estimate estimate_of(ClusterId id) {
    std::optional<Estimate>& known = facts_[id].estimate;
    if (!known) known = or_refuse(estimator_.estimate(fusion_of(id, id)));
    return *known;
  }

  /// Whether the cluster is only a view of an input, which a reader outside `merged` would then get as a copy.
  bool writes_out_a_view(ClusterId id, const Fusion& merged) const {
    const Node& node = graph_.nodes()[id];
    return clusters_.members(id).size() == 1 && is_view(id) && !graph_.producer(node.operands[0]) &&
           std::ranges::binary_search(merged.outputs, node.result());
  }

  std::optional<Reason> fixed_refusal(ClusterId a, ClusterId b) const {
    if (!is_fusible(a) || !is_fusible(b)) return Reason::kNotFusible;
    if (const std::optional<Reason> reason = parted_by(marks_of(a), marks_of(b))) return reason;
    return size_of(a, b) > target_.max_kernel_ops() ? std::optional(Reason::kTooLarge) : std::nullopt;
  }

  std::optional<Reason> known_refusal(ClusterId a, ClusterId b) const {
    if (const std::optional<Reason> reason = fixed_refusal(a, b)) return reason;
    const auto known = refusals_.find(key_of(a, b));
    return known != refusals_.end() && known->second.size == size_of(a, b) ? std::optional(known->second.reason)
                                                                           : std::nullopt;
  }

  bool try_merge(ClusterId a, ClusterId b, double tie) {
    return !known_refusal(a, b) && merge_if_gaining(a, b, tie, /*in_stages=*/false);
  }

  bool merge_if_gaining(ClusterId a, ClusterId b, double tie, bool in_stages) {
    const auto refuse = [&](Reason reason) {
      refusals_[key_of(a, b)] = {size_of(a, b), reason};
      return false;
    };
    const auto plan = clusters_.plan_merge(a, b);
    if (const Reason* reason = std::get_if<Reason>(&plan)) return refuse(*reason);
    Facts facts{.is_fusible = true, .is_flat = facts_[a].is_flat && facts_[b].is_flat};
    if (!facts.is_flat) {
      const Fusion both = fusion_of(a, b);
      if (writes_out_a_view(a, both) || writes_out_a_view(b, both)) return refuse(Reason::kFreeView);
      const auto merged = in_stages ? estimator_.estimate_stages(both) : estimator_.estimate(both);
      if (const Reason* reason = std::get_if<Reason>(&merged)) return refuse(*reason);
      facts.estimate = std::get<Estimate>(merged);
      if (facts.estimate->nanoseconds > (estimate_of(a).nanoseconds + estimate_of(b).nanoseconds) * tie) {
        return refuse(estimate_of(a).pattern.empty() || estimate_of(b).pattern.empty() ? Reason::kFreeView
                                                                                       : Reason::kNoGain);
      }
    }
    facts_[clusters_.merge(std::get<ClusterGraph::Merge>(plan))] = facts;
    ++merges_;
    return true;
  }

  const Graph& graph_;
  const Target& target_;
  Estimator& estimator_;
  ClusterGraph clusters_;
  std::vector<bool> is_result_;
  std::vector<bool> is_updated_;
  std::vector<bool> has_variance_;
  /// By cluster.
  std::vector<Facts> facts_;
  size_t merges_ = 0;
  std::unordered_map<uint64_t, Refusal> refusals_;
};

}  // namespace

Partition cluster(const Graph& graph, const Target& target, Estimator& estimator, const Merging& merging) {
  Clusterer clusterer(graph, target, estimator);
  if (merging.in_loop_nests) clusterer.merge_all();
  if (merging.in_loop_nests && merging.in_stages) clusterer.merge_stages();
  return clusterer.partition();
}

}  // namespace gkfuse
