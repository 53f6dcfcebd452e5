#include "plugin/specialize.h"

#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/extent_ties.h"
#include "ir/verifier.h"

namespace gkfuse {
namespace {

/// Unbound symbols count up from here, so that they differ from each other.
constexpr int64_t kFirstArbitraryExtent = 19;

}  // namespace

InputShapes shapes_of(const Graph& graph, const NamedTensors& inputs) {
  InputShapes shapes;
  for (const Port& input : graph.inputs()) shapes.push_back(inputs.at(input.name).shape());
  return shapes;
}

Bindings bind_symbols(const Graph& graph, const InputShapes& shapes) {
  Bindings bindings;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const Shape stored = graph.type(graph.inputs()[input].value).stored_shape();
    for (size_t axis = 0; axis < stored.size() && stored.size() == shapes[input].size(); ++axis) {
      const std::optional<std::string> symbol = stored[axis].as_symbol();
      if (symbol && bindings.emplace(*symbol, 1).first->second == 1) bindings[*symbol] = shapes[input][axis];
    }
  }
  return bindings;
}

InputShapes broadcast_axes(const Graph& graph, const InputShapes& shapes) {
  const Bindings bindings = bind_symbols(graph, shapes);
  InputShapes axes = shapes;
  bool has_any = false;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const Shape expected = substitute(graph.type(graph.inputs()[input].value).stored_shape(), bindings);
    for (size_t axis = 0; axis < shapes[input].size(); ++axis) {
      const bool is_broadcast =
          expected.size() == shapes[input].size() && shapes[input][axis] == 1 && expected[axis] != 1;
      axes[input][axis] = is_broadcast ? 1 : -1;
      has_any = has_any || is_broadcast;
    }
  }
  return has_any ? axes : InputShapes{};
}

Tensor fit_tensor(const Tensor& tensor, const TensorType& type) {
  const TensorType expected{type.dtype, type.stored_shape()};
  const bool is_scalar = tensor.dtype() == type.dtype && tensor.size() == 1 && expected.stored_count() == 1;
  if (!is_scalar && tensor.type() != expected)
    throw BadInput("expected {}, found {}", to_string(expected), to_string(tensor.type()));
  return tensor.reshaped(static_shape(expected.shape));
}

Graph with_input_shapes(const Graph& graph, const std::vector<Ints>& shapes) {
  Builder builder(graph.name);
  Values mapped(graph.value_count());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Port& input = graph.inputs()[i];
    TensorType type{graph.type(input.value).dtype, {}};
    for (const int64_t extent : shapes[i]) {
      type.shape.push_back(extent == -1 ? Extent::symbol(fmt::format("${}.{}", i, type.shape.size())) : extent);
    }
    mapped[input.value] = builder.input(input.name, type);
  }
  for (const Node& node : graph.nodes()) {
    Values operands;
    for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
    for (const Tie& tie : ties_needed(*node.op, types_of(operands), node.attrs)) builder.substitute({tie});
    std::vector<TensorType> types =
        in_context(to_string(node.source), [&] { return infer_types(*node.op, types_of(operands), node.attrs); });
    for (size_t i = 0; i < types.size(); ++i) types[i].dtype = graph.type(node.results[i]).dtype;
    builder.set_source(node.source);
    const Values results = builder.emit_typed(*node.op, operands, node.attrs, std::move(types));
    for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
  }
  for (const Port& output : graph.outputs()) builder.output(output.name, mapped[output.value]);
  return builder.finish();
}

Graph specialize(Graph graph, Bindings bindings) {
  for (const std::string& symbol : graph.symbols())
    bindings.emplace(symbol, kFirstArbitraryExtent + std::ssize(bindings));
  if (bindings.empty()) return graph;
  graph = inline_kernels(graph);
  graph.substitute(bindings);
  verify(graph);
  return graph;
}

}  // namespace gkfuse
