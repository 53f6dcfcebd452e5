#include "ir/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

using Types = std::vector<TensorType>;

Types types_at(const Graph& graph, const std::vector<Port>& ports) {
  Types types;
  for (const Port& port : ports) types.push_back(graph.type(port.value));
  return types;
}

void check_kernel(const Graph& graph, const Node& node) {
  const Graph& body = node.kernel->body;
  verify(body);
  if (!std::ranges::all_of(body.nodes(), [](const Node& inner) { return inner.op->basic.has_value(); })) {
    throw BadInput("a kernel may hold only basic operators");
  }
  if (graph.types(node.operands) != types_at(body, body.inputs()) ||
      graph.types(node.results) != types_at(body, body.outputs())) {
    throw BadInput("the kernel's operands and results do not match its body's inputs and outputs");
  }
}

void check_types(const Graph& graph, const Node& node) {
  Types expected;
  try {
    expected = infer_types(*node.op, graph.types(node.operands), node.attrs);
  } catch (const Unsupported&) {
    if (node.op->basic) throw;
    return;  // An operator that we cannot expand keeps its declared types.
  }
  if (expected.size() != node.results.size()) {
    throw BadInput("expected {} results, found {}", expected.size(), node.results.size());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorType& found = graph.type(node.results[i]);
    // A composite's results may be kept in any layout, and rounded to any floating-point type.
    if (!node.op->basic && graph.storage(node.results[i]) == node.results[i]) {
      expected[i].layout = found.layout;
      if (node.op->widens && is_float(found.dtype) && is_float(expected[i].dtype)) expected[i].dtype = found.dtype;
    }
    if (found != expected[i])
      throw BadInput("expected the result {}, found {}", to_string(expected[i]), to_string(found));
  }
}

/// `replaced` says by value whether an earlier node has updated it.
void check_node(const Graph& graph, const Node& node, std::vector<bool>& replaced) {
  if (node.results.empty()) throw BadInput("it has no result");
  for (const ValueId operand : node.operands) {
    if (operand >= node.result()) throw BadInput("it uses %{} before that is defined", operand);
  }
  node.kernel ? check_kernel(graph, node) : check_types(graph, node);
  for (const Update& update : node.updates()) {
    const ValueId target = node.operands[update.operand];
    if (!graph.is_in_input(target)) throw BadInput("it updates %{}, which is no input", target);
    if (replaced[target]) throw BadInput("it updates %{}, which is already replaced", target);
    replaced[target] = true;
  }
}

void check_ports(const Graph& graph) {
  std::unordered_set<std::string_view> names;
  for (const Port& input : graph.inputs()) {
    if (!names.insert(input.name).second) throw BadInput("two inputs are named '{}'", input.name);
  }
  for (const Port& output : graph.outputs()) {
    if (output.value >= graph.value_count()) throw BadInput("the output '{}' is not defined", output.name);
  }
  names.clear();
  for (const Port& result : graph.results()) {
    if (!names.insert(result.name).second) throw BadInput("two results are named '{}'", result.name);
  }
}

void check_sizes(const Graph& graph) {
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const TensorType& type = graph.type(value);
    if (std::ranges::any_of(type.shape, &Extent::is_negative_number) || type.bytes().is_negative_number()) {
      throw BadInput("%{} has the impossible type {}", value, to_string(type));
    }
  }
  // What lies between the ports may be larger, such as a convolution's windows, since a kernel need not store it.
  for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const Port& port : *ports) {
      const Extent bytes = graph.type(port.value).bytes();
      if (bytes.is_static()) in_context(port.name, [&] { limit::kTensor.check(bytes.value()); });
    }
  }
}

void check_cuts(const Graph& graph) {
  for (const Cut& cut : graph.cuts) {
    if (cut.value >= graph.value_count() || cut.consumer >= graph.nodes().size() || !graph.producer(cut.value)) {
      throw BadInput("a cut names an edge that the graph lacks");
    }
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> replaced(graph.value_count());
  for (const Node& node : graph.nodes()) in_context(to_string(node.source), [&] { check_node(graph, node, replaced); });
  check_ports(graph);
  check_sizes(graph);
  check_cuts(graph);
}

}  // namespace gkfuse
