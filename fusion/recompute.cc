#include "fusion/recompute.h"

#include <algorithm>
#include <set>

#include "fusion/passes/marks.h"

namespace gkfuse {
namespace {

/// A value stays stored if it takes more operators than this to make, or if more kernels than this read it.
constexpr size_t kMaxRepeatedNodes = 8;
constexpr size_t kMaxReaders = 8;
/// Repeating makes more code, so it must be clearly ahead.
constexpr double kMargin = 0.95;

/// The nodes of `fusion` that its outputs need.
Fusion without_dead_nodes(Fusion fusion) {
  std::set<ValueId> needed(fusion.outputs.begin(), fusion.outputs.end());
  for (auto id = fusion.nodes.rbegin(); id != fusion.nodes.rend(); ++id) {
    const Node& node = fusion.graph.nodes()[*id];
    if (needed.contains(node.result())) needed.insert(node.operands.begin(), node.operands.end());
  }
  std::erase_if(fusion.nodes, [&](NodeId id) { return !needed.contains(fusion.graph.nodes()[id].result()); });
  return fusion;
}

class Recomputer {
 public:
  Recomputer(const Graph& graph, Partition partition, const Target& target, Estimator& estimator)
      : graph_(graph),
        parts_(std::move(partition)),
        target_(target),
        estimator_(estimator),
        readers_(graph.value_count()),
        is_result_(graph.value_count()) {
    for (size_t part = 0; part < parts_.size(); ++part) enlist(part);
    for (const Port& result : graph.results())
      is_result_[result.value] = is_result_[graph.storage(result.value)] = true;
  }

  /// From the last part back, so that a value's readers are settled when its turn comes.
  Partition run() {
    for (size_t part = parts_.size(); part-- > 0;) {
      for (const ValueId output : std::vector(parts_[part].fusion.outputs)) {
        if (parts_[part].is_kernel() && !is_result_[output] && readers_[output].size() <= kMaxReaders)
          try_repeating(part, output);
      }
    }
    Partition kept;
    std::copy_if(std::move_iterator(parts_.begin()), std::move_iterator(parts_.end()), std::back_inserter(kept),
                 [](const Part& part) { return !part.fusion.nodes.empty(); });
    return kept;
  }

 private:
  void enlist(size_t part) {
    for (const ValueId input : parts_[part].fusion.inputs()) readers_[input].insert(part);
  }

  /// Collects what makes `value` from what is in memory. False if that is not cheap, or is overwritten in time.
  bool find_cone(const Fusion& producer, ValueId value, std::set<NodeId>& cone) const {
    const std::optional<size_t> place = producer.place_of(value);
    if (graph_.is_in_input(value) && is_result_[graph_.storage(value)]) return false;
    if (!place) return true;
    const Node& node = producer.node_at(*place);
    const Op op = *node.op->basic;
    if (is_reduction(op) || is_scan(op) || op == Op::kContract || op == Op::kSegmentSum) {
      return !cone.empty() && std::ranges::binary_search(producer.outputs, value);
    }
    if (target_.has_library_kernel(node) || node.source.marks[Marks::kRecompute] == "0") return false;
    if (!cone.insert(producer.nodes[*place]).second) return true;
    return cone.size() <= kMaxRepeatedNodes &&
           std::ranges::all_of(node.operands, [&](ValueId operand) { return find_cone(producer, operand, cone); });
  }

  void try_repeating(size_t producer, ValueId value) {
    std::set<NodeId> cone;
    if (!find_cone(parts_[producer].fusion, value, cone)) return;
    std::map<size_t, Part> changed;
    Fusion rest = parts_[producer].fusion;
    std::erase(rest.outputs, value);
    changed.emplace(producer, Part{without_dead_nodes(rest)});
    for (const size_t reader : readers_[value]) {
      const Node& first = parts_[reader].fusion.node_at(0);
      if (!parts_[reader].is_kernel() || target_.has_library_kernel(first) ||
          parted_by(first.source.marks, rest.node_at(0).source.marks)) {
        return;
      }
      Fusion grown{graph_, {}, parts_[reader].fusion.outputs};
      std::ranges::set_union(parts_[reader].fusion.nodes, cone, std::back_inserter(grown.nodes));
      if (grown.nodes.size() > target_.max_kernel_ops()) return;
      changed.emplace(reader, Part{std::move(grown)});
    }
    double gain = 0;
    for (auto& [place, part] : changed) {
      const auto estimate = part.fusion.nodes.empty() ? Estimate{} : estimator_.estimate(part.fusion);
      if (std::holds_alternative<Reason>(estimate)) return;
      part.estimate = std::get<Estimate>(estimate);
      gain += parts_[place].estimate.nanoseconds * kMargin - part.estimate.nanoseconds;
    }
    if (gain <= 0) return;
    for (auto& [place, part] : changed) replace(place, std::move(part), parts_[producer].cuts, value);
  }

  /// An edge that is new to the part is cut for the reason that the producer had, or else that `value` was.
  void replace(size_t place, Part part, const std::map<ValueId, Reason>& inherited, ValueId value) {
    Part& old = parts_[place];
    for (const ValueId input : old.fusion.inputs()) readers_[input].erase(place);
    old.fusion.nodes = std::move(part.fusion.nodes);
    old.fusion.outputs = std::move(part.fusion.outputs);
    old.estimate = part.estimate;
    enlist(place);
    for (const ValueId input : old.fusion.inputs()) {
      if (!graph_.producer(input) || graph_.defined_by(input, Op::kConstant) != nullptr || old.cuts.contains(input))
        continue;
      old.cuts[input] = inherited.contains(input) ? inherited.at(input) : old.cuts.at(value);
    }
  }

  const Graph& graph_;
  Partition parts_;
  const Target& target_;
  Estimator& estimator_;
  /// By value.
  std::vector<std::set<size_t>> readers_;
  /// An input counts if it is updated.
  std::vector<bool> is_result_;
};

}  // namespace

Partition recompute_producers(const Graph& graph, Partition partition, const Target& target, Estimator& estimator) {
  return Recomputer(graph, std::move(partition), target, estimator).run();
}

}  // namespace gkfuse
