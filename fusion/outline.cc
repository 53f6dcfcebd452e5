#include "fusion/outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ir/builder.h"

namespace gkfuse {
namespace {

/// How many source operators a kernel's name lists.
constexpr size_t kNamedOps = 4;
/// How much of its scope stands before them. The name must still fit a file's.
constexpr size_t kNamedScopeBytes = 48;

/// The bytes that a basic operator reads and writes when it runs alone.
int64_t traffic_of(const Graph& graph, const Node& node) {
  if (node.is(Op::kReshape) || node.is(Op::kConstant)) return 0;
  int64_t bytes = graph.type(node.result()).bytes().estimate();
  for (auto operand = node.operands.begin(); operand != node.operands.end(); ++operand) {
    const bool is_read = !graph.scalar(*operand) && !(node.is(Op::kAssign) && operand == node.operands.begin());
    if (is_read && (operand == node.operands.begin() || *operand != operand[-1]))
      bytes += graph.type(*operand).bytes().estimate();
  }
  return bytes;
}

int64_t saved_bytes(const Graph& body) {
  int64_t saved = 0;
  std::vector<bool> is_read(body.value_count());
  for (const Node& node : body.nodes()) {
    saved += traffic_of(body, node);
    for (size_t i = node.is(Op::kAssign) ? 1 : 0; i < node.operands.size(); ++i) is_read[node.operands[i]] = true;
  }
  for (const Port& input : body.inputs()) saved -= is_read[input.value] ? body.type(input.value).bytes().estimate() : 0;
  for (const Port& output : body.outputs()) saved -= body.type(output.value).bytes().estimate();
  return std::max<int64_t>(saved, 0);
}

/// That of its first product, or else of the first operator that moves the most memory.
CallSite heaviest_site(const Graph& body) {
  const auto weight = [&](const Node& node) {
    const bool is_product = node.is(Op::kContract);
    return std::tuple(node.source.site != CallSite{}, is_product, is_product ? 0 : traffic_of(body, node));
  };
  return std::ranges::max_element(body.nodes(), {}, weight)->source.site;
}

/// The last parts of a scope, and a dot.
std::string prefix_from(std::string_view scope) {
  while (scope.size() > kNamedScopeBytes) scope.remove_prefix(std::min(scope.find('.'), scope.size() - 1) + 1);
  return scope.empty() ? "" : fmt::format("{}.", scope);
}

}  // namespace

Graph extract_body(const Fusion& fusion) {
  const Graph& graph = fusion.graph;
  Builder body;
  std::unordered_map<ValueId, Value> mapped;
  for (const ValueId input : fusion.inputs()) {
    mapped.emplace(input, body.input(fmt::format("in{}", mapped.size()), graph.type(input)));
  }
  for (const NodeId id : fusion.nodes) {
    const Node& node = graph.nodes()[id];
    Values operands;
    for (const ValueId operand : node.operands) {
      if (!mapped.contains(operand)) mapped[operand] = body.copy(graph, graph.nodes()[*graph.producer(operand)], {})[0];
      operands.push_back(mapped[operand]);
    }
    mapped[node.result()] = body.copy(graph, node, operands)[0];
  }
  for (size_t i = 0; i < fusion.outputs.size(); ++i) body.output(fmt::format("out{}", i), mapped[fusion.outputs[i]]);
  return body.finish();
}

std::string name_after_sources(const Fusion& fusion, size_t number) {
  std::vector<std::string_view> ops;
  for (const NodeId id : fusion.nodes) {
    const std::string& op = fusion.graph.nodes()[id].source.op;
    if (std::ranges::find(ops, op) == ops.end()) ops.emplace_back(op);
  }
  if (ops.size() > kNamedOps) {
    ops.resize(kNamedOps);
    ops.emplace_back("more");
  }
  return fmt::format("{}_{}", fmt::join(ops, "_"), number);
}

Graph outline_kernels(const Graph& graph, const Partition& partition, const Target& target) {
  Graph fused;
  fused.name = graph.name;
  std::vector<std::optional<ValueId>> mapped(graph.value_count());
  const auto add = [&](Node node, const std::vector<ValueId>& results) {
    for (ValueId& operand : node.operands) operand = *mapped[operand];
    const Node& added = fused.add_node(std::move(node), graph.types(results));
    for (size_t i = 0; i < results.size(); ++i) mapped[results[i]] = added.results[i];
  };

  for (const Port& input : graph.inputs()) mapped[input.value] = fused.add_input(input.name, graph.type(input.value));
  size_t kernels = 0;
  for (const Part& part : partition) {
    const Fusion& fusion = part.fusion;
    Node node = fusion.node_at(0);
    if (part.is_kernel()) {
      node = {.op = kernel_definition().shared(), .operands = fusion.inputs()};
      Graph body = extract_body(fusion);
      const CallSite site = heaviest_site(body);
      node.source = {prefix_from(site.scope) + name_after_sources(fusion, kernels++), "",
                     fusion.node_at(0).source.marks, site};
      node.kernel =
          std::make_shared<Kernel>(Kernel{node.source.op, std::string(target.name()),
                                          std::string(part.estimate.pattern), saved_bytes(body), std::move(body)});
    } else if (graph.scalar(node.result())) {
      continue;  // It is added below, if a node outside the kernels needs it.
    }
    for (const ValueId operand : node.operands) {
      if (!mapped[operand]) add(graph.nodes()[*graph.producer(operand)], {operand});
    }
    for (const ValueId operand : node.operands) {
      if (const auto reason = part.cuts.find(operand); reason != part.cuts.end()) {
        fused.cuts.push_back(
            {*mapped[operand], static_cast<NodeId>(fused.nodes().size()), std::string(to_string(reason->second))});
      }
    }
    const std::vector<ValueId> results = part.is_kernel() ? fusion.outputs : node.results;
    add(std::move(node), results);
  }
  for (const Port& output : graph.outputs()) fused.add_output(output.name, *mapped[output.value]);
  return fused;
}

}  // namespace gkfuse
