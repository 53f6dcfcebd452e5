#include "fusion/passes/marks.h"

#include <algorithm>
#include <set>

#include "ir/builder.h"

namespace gkfuse {
namespace {

/// An effect must happen once.
bool is_recomputed(const Node& node) {
  const Marks& marks = node.source.marks;
  return marks[Marks::kRecompute] == "1" && !marks.is_duplicate() && node.op->kind != OpKind::kOpaque &&
         node.updates().empty();
}

class Duplicator {
 public:
  explicit Duplicator(const Graph& graph)
      : graph_(graph), operands_(graph.nodes().size()), copies_(graph.value_count()), served_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      for (const ValueId operand : node.operands) {
        if (is_recomputed(node)) served_[operand] = &node.source;
      }
    }
  }

  Values visit(Builder& builder, const Node& node, Values operands) {
    operands_[&node - graph_.nodes().data()] = operands;
    for (size_t i = 0; i < operands.size() && !is_recomputed(node); ++i) {
      const ValueId operand = node.operands[i];
      if (!is_marked(operand)) continue;
      if (served_[operand] == nullptr) served_[operand] = &node.source;
      if (*served_[operand] != node.source) operands[i] = copy_of(builder, operand);
    }
    return builder.copy(graph_, node, operands);
  }

 private:
  bool is_marked(ValueId value) const {
    return graph_.producer(value) && is_recomputed(graph_.nodes()[*graph_.producer(value)]);
  }

  Value copy_of(Builder& builder, ValueId value) {
    std::set<NodeId> missing;
    for (std::vector<ValueId> open = {value}; !open.empty();) {
      const ValueId next = open.back();
      open.pop_back();
      if (!is_marked(next) || copies_[next] != Value() || !missing.insert(*graph_.producer(next)).second) continue;
      std::ranges::copy(graph_.nodes()[*graph_.producer(next)].operands, std::back_inserter(open));
    }
    for (const NodeId id : missing) {
      Node node = graph_.nodes()[id];
      node.source.marks.set(Marks::kDuplicated, "1");
      for (size_t i = 0; i < node.operands.size(); ++i) {
        if (is_marked(node.operands[i])) operands_[id][i] = copies_[node.operands[i]];
      }
      const Values results = builder.copy(graph_, node, operands_[id]);
      for (size_t i = 0; i < results.size(); ++i) copies_[node.results[i]] = results[i];
    }
    return copies_[value];
  }

  const Graph& graph_;
  /// By node, in the new graph.
  std::vector<Values> operands_;
  /// By value: its copy, and the user's operator that reads the original.
  Values copies_;
  std::vector<const Source*> served_;
};

}  // namespace

std::optional<Reason> parted_by(const Marks& a, const Marks& b) {
  if (a.empty() && b.empty()) return std::nullopt;
  const auto differ = [&](std::string_view name) { return a[name] != b[name]; };
  if (differ(Marks::kDevice)) return Reason::kDifferentDevices;
  if (differ(Marks::kStage)) return Reason::kDifferentStages;
  if (differ(Marks::kRole) || differ(Marks::kRank)) return Reason::kDifferentPlaces;
  if (differ(Marks::kInputShards) || differ(Marks::kOutputShards)) return Reason::kDifferentShards;
  return std::nullopt;
}

bool has_recompute_marks(const Graph& graph) { return std::ranges::any_of(graph.nodes(), is_recomputed); }

Graph duplicate_marked(const Graph& graph) {
  Duplicator duplicator(graph);
  return rewrite(graph, std::bind_front(&Duplicator::visit, &duplicator));
}

}  // namespace gkfuse
