#include "plugin/host/ascend_dump.h"

#include "backends/backend.h"
#include "backends/identifier.h"
#include "dialects/imperative/functionalize.h"
#include "formats/npy.h"
#include "formats/saved/saved_graph.h"
#include "plugin/host/subgraph.h"

namespace gkfuse {
namespace {

/// Throws a Refusal if the NPU cannot run the statement by itself.
void admit(const ImperativeGraph& host, const Statement& statement) {
  if (!statement.emit) throw Unsupported("{}", statement.reason);
  Builder scratch;
  Values operands;
  for (const ValueId operand : statement.operands) {
    const std::optional<Tensor>& expected = host.variable(operand).expected;
    operands.push_back(expected && statement.written.empty() ? scratch.constant(*expected) : host.value(operand));
  }
  optimize(infer_body(statement.emit, operands, Device::kAscend).graph, make_backend("ascend")->target(),
           {.disabled_passes = {"cluster"}});
}

Reasons refusals_in(const ImperativeGraph& host, const HostOptions& options) {
  Reasons reasons = reasons_to_keep(host, options);
  for (NodeId id = 0; id < host.skeleton().nodes().size(); ++id) {
    const Statement& statement = host.statement(id);
    if (statement.is_folded || host.skeleton().nodes()[id].is(Op::kConstant)) continue;
    // Why the host keeps an operator on the CPU is nothing to the NPU.
    if (!statement.reason.empty() && !options.disabled_operators.contains(statement.source.op)) reasons.erase(id);
    try {
      if (!reasons.contains(id)) admit(host, statement);
    } catch (const Refusal& refusal) {
      reasons[id] = refusal.what();
    }
  }
  return reasons;
}

/// The saved graph beside the source lets the command replay it, model it and write its self-test.
void write_region(const Graph& source, const PipelineOptions& pipeline, const std::filesystem::path& folder) {
  const std::unique_ptr<const Backend> npu = make_backend("ascend");
  const Files exported = npu->export_files(optimize(source, npu->target(), pipeline), source.name, {});
  FileBatch files;
  for (const auto& [path, content] : exported) files.add(folder / path, {content});
  add_case(files, folder / (source.name + ".gkf"), {source});
  files.commit();
}

std::string names_of(const std::vector<ValueId>& values) {
  return values.empty() ? "nothing" : fmt::format("%{}", fmt::join(values, ", %"));
}

}  // namespace

void dump_for_ascend(const ImperativeGraph& host, const HostOptions& options, const PipelineOptions& pipeline,
                     const std::filesystem::path& folder, Journal& journal) {
  const Grouping grouping = select_and_group(host, refusals_in(host, options), options);
  const Selection& whole = grouping.host;
  const Graph& graph = whole.skeleton();
  const std::vector<Group>& groups = grouping.groups;
  const std::vector<std::optional<Subgraph>> subgraphs =
      extract_subgraphs(whole, groups, [regions = size_t{0}]() mutable { return regions++; });

  std::string listing;
  const auto line = std::back_inserter(listing);
  FileBatch constants;
  for (const Port& input : graph.inputs()) {
    const std::optional<Tensor>& content = host.variable(input.value).expected;
    const std::string file = fmt::format("constants/{}.npy", input.value);
    if (content) add_npy(constants, folder / file, *content);
    fmt::format_to(line, "%{} = input {}{}\n", input.value, input.name, content ? ", which holds " + file : "");
  }
  constants.commit();
  for (size_t i = 0; i < groups.size(); ++i) {
    std::vector<NodeId> left = groups[i].nodes;
    if (const std::optional<Subgraph>& region = subgraphs[i]) {
      Graph source = functionalize(*region->source, {Device::kAscend}).graph;
      const std::string& name = source.name = prefix_of(source.name);
      write_region(source, pipeline, folder / name);
      fmt::format_to(line, "{} = region {} of {}\n", names_of(region->outputs), name, names_of(region->inputs));
      std::erase_if(left, [&](NodeId id) { return std::ranges::binary_search(region->replaced, id); });
    }
    for (const NodeId id : left) {
      const Node& node = graph.nodes()[id];
      if (node.is(Op::kConstant)) continue;
      const std::string reason = whole.is_taken(id) ? "it needs no kernel" : whole.reasons().at(id);
      fmt::format_to(line, "{} = {} of {}: {}\n", names_of(node.results), node.source.op,
                     names_of(host.statement(id).operands), reason);
      if (!whole.is_taken(id) && journal.is_news("ascend " + node.source.op)) {
        journal.warn(fmt::format("{} has no Ascend kernel: {}", node.source.op, reason));
      }
    }
  }
  for (const Port& output : graph.outputs()) fmt::format_to(line, "output %{}\n", output.value);
  write_file(folder / "regions.txt", listing);
}

}  // namespace gkfuse
