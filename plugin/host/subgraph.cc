#include "plugin/host/subgraph.h"

#include <algorithm>
#include <unordered_map>

#include "ir/errors.h"

namespace gkfuse {
namespace {

class Extractor {
 public:
  Extractor(const HostGraph& host, const std::vector<Group>& groups)
      : host_(host),
        graph_(host.graph()),
        is_exported_(graph_.value_count()),
        is_updated_(graph_.value_count()),
        is_awaited_(graph_.nodes().size()) {
    std::vector<const Group*> group_of(graph_.nodes().size());
    for (const Group& group : groups) {
      for (const NodeId id : group.nodes) group_of[id] = &group;
    }
    for (NodeId id = 0; id < group_of.size(); ++id) {
      for (const ValueId operand : graph_.nodes()[id].operands) {
        if (graph_.producer(operand) && group_of[*graph_.producer(operand)] != group_of[id])
          is_exported_[operand] = true;
      }
    }
    for (const Port& output : graph_.outputs()) is_exported_[output.value] = true;
    for (ValueId value = 0; value < graph_.value_count(); ++value) {
      if (graph_.storage(value) != value) is_updated_[graph_.storage(value)] = true;
    }
    for (const auto& order : host.orders()) is_awaited_[order.first] = true;
  }

  std::optional<Subgraph> extract(const Group& group) {
    Subgraph subgraph{.predecessors = group.predecessors};
    std::vector<NodeId> computed;
    std::unordered_set<ValueId> read;
    for (auto id = group.nodes.rbegin(); id != group.nodes.rend(); ++id) {
      const Node& node = graph_.nodes()[*id];
      const bool stays = stays_as_view(*id);
      if (stays) is_exported_[node.operands[0]] = true;
      if (!stays) subgraph.replaced.push_back(*id);
      bool is_needed = !node.updates().empty();
      for (const ValueId result : node.results) {
        const bool is_output = !stays && is_exported_[result] && graph_.storage(result) == result;
        if (is_output) subgraph.outputs.push_back(result);
        is_needed = is_needed || is_output || read.contains(result);
      }
      if (!is_needed) continue;
      computed.push_back(*id);
      read.insert(node.operands.begin(), node.operands.end());
    }
    if (std::ranges::all_of(computed, [&](NodeId id) { return graph_.nodes()[id].is(Op::kReshape); })) return {};
    std::ranges::reverse(computed);
    std::ranges::sort(subgraph.replaced);
    std::ranges::sort(subgraph.outputs);
    copy_nodes(computed, subgraph);
    return subgraph;
  }

 private:
  /// The host then runs it after the group, so nothing may depend on when it reads.
  bool stays_as_view(NodeId id) const {
    const Node& node = graph_.nodes()[id];
    return node.is(Op::kReshape) && is_exported_[node.result()] && !is_awaited_[id] &&
           !is_updated_[graph_.storage(node.operands[0])];
  }

  void copy_nodes(const std::vector<NodeId>& nodes, Subgraph& subgraph) const {
    Builder builder;
    std::unordered_map<ValueId, Value> mapped;
    for (const NodeId id : nodes) {
      for (const ValueId operand : graph_.nodes()[id].operands) {
        const std::optional<NodeId> producer = graph_.producer(operand);
        const bool is_inner =
            producer && (std::ranges::binary_search(nodes, *producer) || graph_.nodes()[*producer].is(Op::kConstant));
        if (is_inner || mapped.contains(operand)) continue;
        mapped[operand] = builder.input(fmt::format("in{}", subgraph.inputs.size()), graph_.type(operand));
        subgraph.inputs.push_back(graph_.storage(operand));
        subgraph.input_shapes.push_back(host_.declared_shape(operand));
      }
    }
    for (const NodeId id : nodes) {
      const Node& node = graph_.nodes()[id];
      Values operands;
      for (const ValueId operand : node.operands) {
        if (!mapped.contains(operand)) {
          mapped[operand] = builder.copy(graph_, *graph_.defined_by(operand, Op::kConstant), {})[0];
        }
        operands.push_back(mapped[operand]);
      }
      const Values results = builder.copy(graph_, node, operands);
      for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
    }
    for (size_t i = 0; i < subgraph.outputs.size(); ++i) {
      builder.output(fmt::format("out{}", i), mapped[subgraph.outputs[i]]);
    }
    subgraph.graph = builder.finish();
  }

  const HostGraph& host_;
  const Graph& graph_;
  /// By value.
  std::vector<bool> is_exported_;
  std::vector<bool> is_updated_;
  /// By node: whether an order starts from it.
  std::vector<bool> is_awaited_;
};

class Splicer {
 public:
  explicit Splicer(const Graph& graph) : graph_(graph), builder_(graph.name), mapped_(graph.value_count()) {
    for (const Port& input : graph.inputs()) mapped_[input.value] = builder_.input(input.name, graph.type(input.value));
  }

  void copy(const Node& node) {
    if (node.is(Op::kConstant)) return;
    Values operands;
    for (const ValueId operand : node.operands) operands.push_back(value_of(operand));
    const Values results = builder_.copy(graph_, node, operands);
    for (size_t i = 0; i < results.size(); ++i) mapped_[graph_.storage(node.results[i])] = results[i];
  }

  void splice(const Subgraph& subgraph) {
    const Graph& fused = subgraph.graph;
    Values inner(fused.value_count());
    for (size_t i = 0; i < subgraph.inputs.size(); ++i) inner[fused.inputs()[i].value] = value_of(subgraph.inputs[i]);
    const auto first = static_cast<NodeId>(builder_.graph().nodes().size());
    for (const Node& node : fused.nodes()) {
      Values operands;
      for (const ValueId operand : node.operands) operands.push_back(inner[operand]);
      const Values results = builder_.copy(fused, node, operands);
      for (size_t i = 0; i < results.size(); ++i)
        inner[node.results[i]] = inner[fused.storage(node.results[i])] = results[i];
    }
    for (const Cut& cut : fused.cuts) cuts_.push_back({inner[cut.value].id(), first + cut.consumer, cut.reason});
    for (size_t i = 0; i < subgraph.inputs.size(); ++i) mapped_[subgraph.inputs[i]] = inner[fused.inputs()[i].value];
    for (size_t i = 0; i < subgraph.outputs.size(); ++i) mapped_[subgraph.outputs[i]] = inner[fused.outputs()[i].value];
  }

  Graph finish() {
    for (const Port& output : graph_.outputs()) builder_.output(output.name, value_of(output.value));
    Graph spliced = builder_.finish();
    spliced.cuts = std::move(cuts_);
    return spliced;
  }

 private:
  Value value_of(ValueId value) {
    Value& known = mapped_[graph_.storage(value)];
    if (known == Value()) known = builder_.copy(graph_, graph_.nodes()[*graph_.producer(value)], {})[0];
    return known;
  }

  const Graph& graph_;
  Builder builder_;
  /// By the value that owns the memory: its latest version. Constants are copied when they are first read.
  Values mapped_;
  std::vector<Cut> cuts_;
};

}  // namespace

std::vector<std::optional<Subgraph>> extract_subgraphs(const HostGraph& host, const std::vector<Group>& groups) {
  Extractor extractor(host, groups);
  std::vector<std::optional<Subgraph>> subgraphs;
  subgraphs.reserve(groups.size());
  for (const Group& group : groups) {
    subgraphs.push_back(host.is_taken(group.nodes[0]) ? extractor.extract(group) : std::nullopt);
  }
  return subgraphs;
}

Subgraph extract_whole(const HostGraph& host) {
  const Graph& graph = host.graph();
  Subgraph whole;
  Builder builder(graph.name);
  Values mapped(graph.value_count());
  for (const Port& input : graph.inputs()) {
    mapped[input.value] = builder.input(input.name, graph.type(input.value));
    whole.inputs.push_back(input.value);
    whole.input_shapes.push_back(host.declared_shape(input.value));
  }
  for (const Node& node : graph.nodes()) {
    Values operands(node.operands.size());
    std::ranges::transform(node.operands, operands.begin(), [&](ValueId operand) { return mapped[operand]; });
    const Values results = builder.copy(graph, node, operands);
    for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
    whole.replaced.push_back(whole.replaced.size());
  }
  for (const Port& output : graph.outputs()) {
    if (graph.storage(output.value) != output.value) continue;
    builder.output(output.name, mapped[output.value]);
    whole.outputs.push_back(output.value);
  }
  whole.graph = builder.finish();
  return whole;
}

Graph splice_subgraphs(const HostGraph& host, const std::vector<Group>& groups,
                       const std::vector<std::optional<Subgraph>>& subgraphs) {
  Splicer splicer(host.graph());
  for (size_t i = 0; i < groups.size(); ++i) {
    if (subgraphs[i]) splicer.splice(*subgraphs[i]);
    for (const NodeId id : groups[i].nodes) {
      if (!subgraphs[i] || !std::ranges::binary_search(subgraphs[i]->replaced, id))
        splicer.copy(host.graph().nodes()[id]);
    }
  }
  return splicer.finish();
}

}  // namespace gkfuse
