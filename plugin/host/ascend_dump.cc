#include "plugin/host/ascend_dump.h"

#include "formats/saved_graph.h"
#include "fusion/outline.h"
#include "plugin/ascend/export.h"
#include "plugin/host/subgraph.h"
#include "plugin/identifier.h"
#include "schedule/ascend/target.h"

namespace gkfuse {
namespace {

/// Throws Unsupported if the NPU cannot run the operator by itself.
void admit(const Graph& graph, const Node& node) {
  Builder alone;
  Values operands;
  for (const ValueId operand : node.operands) {
    const Node* constant = graph.defined_by(operand, Op::kConstant);
    operands.push_back(constant != nullptr ? alone.copy(graph, *constant, {})[0]
                                           : alone.input(fmt::format("in{}", operands.size()), graph.type(operand)));
  }
  for (const Value result : alone.copy(graph, node, operands)) alone.output(fmt::format("out{}", result.id()), result);
  optimize(alone.finish(), ascend::AscendTarget(), {.fuse = false});
}

std::map<NodeId, std::string> refusals_in(const HostGraph& host) {
  std::map<NodeId, std::string> reasons;
  for (NodeId id = 0; id < host.graph().nodes().size(); ++id) {
    const Node& node = host.graph().nodes()[id];
    try {
      if (node.op->kind == OpKind::kOpaque) throw Unsupported("{}", host.reasons().at(id));
      if (!node.is(Op::kConstant)) admit(host.graph(), node);
    } catch (const Unsupported& refusal) {
      reasons[id] = refusal.what();
    }
  }
  return reasons;
}

/// The saved graph beside the source lets the command replay it, model it and write its self-test.
void write_region(const Graph& source, const PipelineOptions& pipeline, const std::filesystem::path& folder) {
  const ascend::Program program(optimize(source, ascend::AscendTarget(), pipeline));
  FileBatch files;
  for (const auto& [path, content] : ascend::export_program(program, source.name)) files.add(folder / path, {content});
  add_case(files, folder / (source.name + ".gkf"), {source});
  files.commit();
}

std::string names_of(const std::vector<ValueId>& values) {
  return values.empty() ? "nothing" : fmt::format("%{}", fmt::join(values, ", %"));
}

}  // namespace

void dump_for_ascend(const HostGraph& host, const PipelineOptions& pipeline, const std::filesystem::path& folder,
                     Journal& journal) {
  const HostGraph whole(host, refusals_in(host));
  const Graph& graph = whole.graph();
  const std::vector<Group> groups = group_operators(whole);
  std::vector<std::optional<Subgraph>> subgraphs = extract_subgraphs(whole, groups);
  std::string listing;
  const auto line = std::back_inserter(listing);
  for (const Port& input : graph.inputs()) fmt::format_to(line, "%{} = input {}\n", input.value, input.name);
  size_t regions = 0;
  for (size_t i = 0; i < groups.size(); ++i) {
    std::vector<NodeId> left = groups[i].nodes;
    if (std::optional<Subgraph>& region = subgraphs[i]) {
      const std::string& name = region->graph.name =
          prefix_of("Fused_" + name_after_sources(Region::of_body(region->graph), regions++));
      write_region(region->graph, pipeline, folder / name);
      fmt::format_to(line, "{} = region {} of {}\n", names_of(region->outputs), name, names_of(region->inputs));
      std::erase_if(left, [&](NodeId id) { return std::ranges::binary_search(region->replaced, id); });
    }
    for (const NodeId id : left) {
      const Node& node = graph.nodes()[id];
      if (node.is(Op::kConstant)) continue;
      const std::string reason = whole.is_taken(id) ? "it needs no kernel" : whole.reasons().at(id);
      fmt::format_to(line, "{} = {} of {}: {}\n", names_of(node.results), node.source.op, names_of(node.operands),
                     reason);
      if (!whole.is_taken(id) && journal.is_news("ascend " + node.source.op)) {
        journal.warn(fmt::format("{} has no Ascend kernel: {}", node.source.op, reason));
      }
    }
  }
  for (const Port& output : graph.outputs()) fmt::format_to(line, "output %{}\n", output.value);
  write_file(folder / "regions.txt", listing);
}

}  // namespace gkfuse
