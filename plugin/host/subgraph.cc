#include "plugin/host/subgraph.h"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "fusion/outline.h"

namespace gkfuse {
namespace {

std::string label_of(const ImperativeGraph& host, ValueId value) {
  if (const std::optional<NodeId> producer = host.skeleton().producer(value)) {
    return "the result of " + host.statement(*producer).source.op;
  }
  return fmt::format("'{}'", std::ranges::find(host.skeleton().inputs(), value, &Port::value)->name);
}

/// Copies statements into a graph of their own, with an input for each tensor that they need from outside.
class Copier {
 public:
  Copier(const Selection& host, std::string name, Subgraph& subgraph)
      : host_(host), from_(host.graph()), to_(std::move(name)), subgraph_(subgraph) {}

  void copy(NodeId id) {
    for (const ValueId operand : from_.statement(id).operands) provide(operand);
    to_.copy(from_, id, mapped_);
  }

  std::shared_ptr<const ImperativeGraph> finish() {
    for (const ValueId output : subgraph_.outputs) {
      to_.add_output(mapped_.at(output), fmt::format("out{}", to_.skeleton().outputs().size()));
    }
    return std::make_shared<const ImperativeGraph>(std::move(to_));
  }

 private:
  void provide(ValueId value) {
    if (mapped_.contains(value)) return;
    const Variable& variable = from_.variable(value);
    const std::optional<NodeId> producer = from_.skeleton().producer(value);
    if (variable.sharing == Sharing::kAlias) {
      provide(variable.base);
      mapped_[value] = mapped_[variable.base];
    } else if (const Node* constant = from_.skeleton().defined_by(value, Op::kConstant);
               constant != nullptr && !host_.is_written(value)) {
      mapped_[value] = to_.add_constant(constant->attrs[attr::kValue]);
    } else if (producer && host_.is_repeated(*producer)) {
      copy(*producer);
    } else {
      const TensorType type = to_.type_for(from_.skeleton().type(value).dtype, from_.declared_shape(value));
      mapped_[value] = to_.add_input(fmt::format("in{}", subgraph_.inputs.size()), type);
      keep_ties(from_.skeleton().type(value).shape, type.shape);
      if (variable.expected && !host_.is_written(value)) to_.declare_expected(mapped_[value], *variable.expected);
      subgraph_.inputs.push_back(value);
      subgraph_.labels.push_back(label_of(from_, value));
    }
  }

  /// The whole graph shows which extents are equal, where a part of it could only guess.
  void keep_ties(const Shape& whole, const Shape& own) {
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis].is_static() || whole[axis].is_static()) continue;
      const auto [first, is_new] = first_extents_.try_emplace(to_string(whole[axis]), own[axis]);
      if (!is_new) to_.tie({*own[axis].as_symbol(), first->second});
    }
  }

  const Selection& host_;
  const ImperativeGraph& from_;
  ImperativeGraph to_;
  Subgraph& subgraph_;
  std::map<ValueId, ValueId> mapped_;
  /// By an extent of the whole graph: the first extent of an input that stands for it.
  std::map<std::string, Extent> first_extents_;
};

class Extractor {
 public:
  Extractor(const Selection& host, const std::vector<Group>& groups)
      : host_(host), graph_(host.graph()), skeleton_(host.skeleton()), is_exported_(skeleton_.value_count()) {
    std::vector<const Group*> group_of(skeleton_.nodes().size());
    for (const Group& group : groups) {
      for (const NodeId id : group.nodes) group_of[id] = &group;
    }
    for (NodeId id = 0; id < group_of.size(); ++id) {
      for (const ValueId operand : skeleton_.nodes()[id].operands) {
        const std::optional<NodeId> producer = skeleton_.producer(operand);
        if (producer && group_of[*producer] != group_of[id]) is_exported_[operand] = true;
      }
    }
    for (const Port& output : skeleton_.outputs()) is_exported_[output.value] = true;
  }

  std::optional<Subgraph> extract(const Group& group, const std::function<size_t()>& next_number) {
    Subgraph subgraph{.predecessors = group.predecessors};
    const std::vector<NodeId> computed = sort_out(group, subgraph);
    const auto writes_outside = [&](NodeId id) {
      return std::ranges::any_of(graph_.statement(id).written, [&](ValueId target) {
        const std::optional<NodeId> producer = skeleton_.producer(graph_.owner(target));
        return !producer || !std::ranges::binary_search(group.nodes, *producer);
      });
    };
    if (subgraph.outputs.empty() && std::ranges::none_of(computed, writes_outside)) return std::nullopt;
    if (std::ranges::all_of(computed, [&](NodeId id) { return graph_.statement(id).only_reshapes; }))
      return std::nullopt;

    Copier copier(host_, "Fused_" + name_after_sources({skeleton_, computed, {}}, next_number()), subgraph);
    for (const NodeId id : computed) copier.copy(id);
    subgraph.source = copier.finish();
    return subgraph;
  }

 private:
  /// Finds the nodes that the subgraph replaces and its outputs, and returns the nodes that it computes.
  std::vector<NodeId> sort_out(const Group& group, Subgraph& subgraph) {
    std::vector<NodeId> computed;
    std::unordered_set<ValueId> read;
    for (auto id = group.nodes.rbegin(); id != group.nodes.rend(); ++id) {
      const Node& node = skeleton_.nodes()[*id];
      const Statement& statement = graph_.statement(*id);
      const bool stays = stays_with_host(*id);
      if (!stays) subgraph.replaced.push_back(*id);
      for (size_t i = 0; i < node.operands.size() && stays; ++i) is_exported_[node.operands[i]] = true;
      bool is_needed = !statement.written.empty();
      for (const ValueId result : node.results) {
        const Variable& variable = graph_.variable(result);
        const bool is_alias = variable.sharing == Sharing::kAlias;
        if (is_alias && is_exported_[result]) is_exported_[variable.base] = true;
        const bool is_output = !stays && !is_alias && is_exported_[result];
        if (is_output) subgraph.outputs.push_back(result);
        is_needed = is_needed || is_output || read.contains(result);
      }
      if (!is_needed) continue;
      computed.push_back(*id);
      read.insert(statement.operands.begin(), statement.operands.end());
    }
    std::ranges::reverse(computed);
    std::ranges::sort(subgraph.replaced);
    std::ranges::sort(subgraph.outputs);
    return computed;
  }

  /// The host then runs it after the group, so nothing may depend on when it reads.
  bool stays_with_host(NodeId id) const {
    const Node& node = skeleton_.nodes()[id];
    if (std::ranges::none_of(node.results, [&](ValueId result) { return is_exported_[result]; })) return false;
    return host_.is_repeated(id) || host_.is_free_reshape(id);
  }

  const Selection& host_;
  const ImperativeGraph& graph_;
  const Graph& skeleton_;
  /// By variable: whether the host must have it.
  std::vector<bool> is_exported_;
};

/// All the statements, and the outputs that are not left in an input. `mapped` has the inputs.
void copy_body(const ImperativeGraph& from, ImperativeGraph& to, std::map<ValueId, ValueId>& mapped) {
  const Graph& skeleton = from.skeleton();
  size_t output = 0;
  for (NodeId id = 0; id <= skeleton.nodes().size(); ++id) {
    for (; output < skeleton.outputs().size() && from.output_places()[output] == id; ++output) {
      const Port& port = skeleton.outputs()[output];
      if (!from.is_left_in_input(output)) to.add_output(mapped.at(port.value), port.name);
    }
    if (id < skeleton.nodes().size()) to.copy(from, id, mapped);
  }
}

}  // namespace

std::vector<std::optional<Subgraph>> extract_subgraphs(const Selection& host, const std::vector<Group>& groups,
                                                       const std::function<size_t()>& next_number) {
  Extractor extractor(host, groups);
  std::vector<std::optional<Subgraph>> subgraphs;
  subgraphs.reserve(groups.size());
  for (const Group& group : groups) {
    subgraphs.push_back(host.is_taken(group.nodes[0]) ? extractor.extract(group, next_number) : std::nullopt);
  }
  return subgraphs;
}

Subgraph extract_whole(const ImperativeGraph& host) {
  const Graph& skeleton = host.skeleton();
  Subgraph whole{.replaced = std::vector<NodeId>(skeleton.nodes().size())};
  std::iota(whole.replaced.begin(), whole.replaced.end(), 0);
  for (const Port& input : skeleton.inputs()) {
    whole.inputs.push_back(input.value);
    whole.labels.push_back(label_of(host, input.value));
  }
  for (size_t i = 0; i < skeleton.outputs().size(); ++i) {
    if (!host.is_left_in_input(i)) whole.outputs.push_back(skeleton.outputs()[i].value);
  }
  std::map<ValueId, ValueId> mapped;
  ImperativeGraph copy = host.with_inputs_only(mapped);
  copy_body(host, copy, mapped);
  whole.source = std::make_shared<const ImperativeGraph>(std::move(copy));
  return whole;
}

std::shared_ptr<const ImperativeGraph> with_twins_merged(const ImperativeGraph& source, const Twins& twins) {
  const std::vector<Port>& inputs = source.skeleton().inputs();
  std::map<ValueId, ValueId> mapped;
  ImperativeGraph merged = source.with_inputs_only(mapped);
  for (const Port& input : inputs) {
    const Shape& declared = source.variable(input.value).declared;
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      const Extent& tied = source.skeleton().type(input.value).shape[axis];
      if (const std::optional<std::string> symbol = declared[axis].as_symbol(); symbol && tied != declared[axis])
        merged.tie({*symbol, tied});
    }
  }
  for (const auto& [input, twin] : twins) mapped[inputs[input].value] = mapped[inputs[twin].value];
  copy_body(source, merged, mapped);
  return std::make_shared<const ImperativeGraph>(std::move(merged));
}

}  // namespace gkfuse
