#include "plugin/host/fused_dump.h"

#include <algorithm>

#include "dialects/imperative/functionalize.h"
#include "runtime/specialize.h"

namespace gkfuse {
namespace {

/// A region has symbols of its own, which become the host's where the inputs show how.
Values repeat(Graph fused, Builder& builder, const Values& inputs) {
  Bindings extents;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& own = fused.type(fused.inputs()[i].value).shape;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (const std::optional<std::string> symbol = own[axis].as_symbol())
        extents.emplace(*symbol, inputs[i].shape()[axis]);
    }
  }
  fused.substitute(extents);
  Values mapped(fused.value_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& needed = fused.type(fused.inputs()[i].value).shape;
    if (needed != inputs[i].shape())
      throw UnequalShapes(needed, inputs[i].shape(), "the extents of a region are not its inputs'");
    mapped[fused.inputs()[i].value] = inputs[i];
  }
  const auto first = static_cast<NodeId>(builder.graph().nodes().size());
  for (const Node& node : fused.nodes()) {
    Values operands;
    for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
    std::ranges::copy(builder.copy(fused, node, operands), mapped.begin() + node.result());
  }
  for (const Cut& cut : fused.cuts) builder.add_cut({mapped[cut.value].id(), first + cut.consumer, cut.reason});
  Values outputs;
  for (const Port& output : fused.outputs()) outputs.push_back(mapped[output.value]);
  // A statement needs a result, also if it only updates.
  outputs.push_back(builder.constant(DType::kBool, 0));
  return outputs;
}

}  // namespace

Graph with_regions_fused(const ImperativeGraph& host, const std::vector<Group>& groups,
                         const std::vector<std::optional<Subgraph>>& subgraphs,
                         const std::vector<const Graph*>& fused) {
  std::map<ValueId, ValueId> mapped;
  ImperativeGraph spliced = host.with_inputs_only(mapped);
  std::vector<std::optional<NodeId>> heirs(host.skeleton().nodes().size());
  const auto note_heir = [&](const Group& group, NodeId id) {
    heirs[id] = spliced.skeleton().nodes().size() - 1;
    for (const NodeId earlier : group.predecessors) spliced.add_order(*heirs[earlier], *heirs[id]);
  };
  for (size_t i = 0; i < groups.size(); ++i) {
    if (subgraphs[i]) {
      Statement region{{subgraphs[i]->name()}, {}, [graph = fused[i]](Builder& builder, const Values& inputs, Device) {
                         return repeat(*graph, builder, inputs);
                       }};
      for (const ValueId input : subgraphs[i]->inputs) region.operands.push_back(mapped.at(input));
      const NodeId added = spliced.add(std::move(region));
      for (size_t k = 0; k < subgraphs[i]->outputs.size(); ++k)
        mapped[subgraphs[i]->outputs[k]] = spliced.skeleton().nodes()[added].results[k];
      note_heir(groups[i], subgraphs[i]->replaced[0]);
      for (const NodeId id : subgraphs[i]->replaced) heirs[id] = added;
    }
    for (const NodeId id : groups[i].nodes) {
      if (!heirs[id]) {
        spliced.copy(host, id, mapped);
        note_heir(groups[i], id);
        continue;
      }
      for (const ValueId result : host.skeleton().nodes()[id].results) {
        const ValueId base = host.without_aliases(result);
        if (base != result && mapped.contains(base)) mapped[result] = mapped[base];
      }
    }
  }
  for (const Port& output : host.skeleton().outputs()) spliced.add_output(mapped.at(output.value), output.name);
  return functionalize(spliced).graph;
}

}  // namespace gkfuse
