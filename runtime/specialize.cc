#include "runtime/specialize.h"

#include <algorithm>
#include <span>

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
  std::vector<Shape> stored;
  for (const Port& input : graph.inputs()) stored.push_back(graph.type(input.value).stored_shape());
  return bind_symbols(stored, shapes);
}

Bindings bind_symbols(const std::vector<Shape>& symbolic, const InputShapes& shapes) {
  Bindings bindings;
  std::vector<std::pair<Extent, int64_t>> equations;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const Shape& shape = symbolic[input];
    for (size_t axis = 0; axis < shape.size() && shape.size() == shapes[input].size(); ++axis) {
      const std::optional<std::string> symbol = shape[axis].as_symbol();
      if (symbol && bindings.emplace(*symbol, 1).first->second == 1) bindings[*symbol] = shapes[input][axis];
      if (!symbol && !shape[axis].is_static()) equations.emplace_back(shape[axis], shapes[input][axis]);
    }
  }
  // Such as `4*n`, or `b*s` once b is known. A 1 may broadcast, so it is believed last.
  std::stable_partition(equations.begin(), equations.end(), [](const auto& equation) { return equation.second != 1; });
  const auto solve = [&](const std::pair<Extent, int64_t>& equation) {
    const std::optional<Tie> solution = tie_of(equation.first.substitute(bindings), equation.second);
    return solution && solution->second.is_static() && bindings.insert(*solution).second;
  };
  while (std::ranges::any_of(equations, solve)) continue;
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

Bindings tiny_inner_extents(const Graph& basic, const Bindings& bindings) {
  constexpr int64_t kTinyExtent = 7;
  constexpr int64_t kManyRows = 1 << 15;
  Bindings tiny;
  for (ValueId value = 0; value < basic.value_count(); ++value) {
    const Shape& shape = basic.type(value).shape;
    if (std::ranges::all_of(shape, &Extent::is_static)) continue;
    const Extent count = element_count(shape).substitute(bindings);
    int64_t row = 1;
    for (auto extent = shape.rbegin(); extent != shape.rend() && count.is_static(); ++extent) {
      row *= extent->value_with(bindings);
      if (row > kTinyExtent || count.value() < kManyRows * std::max<int64_t>(row, 1)) break;
      if (const std::optional<std::string> symbol = extent->as_symbol()) tiny[*symbol] = bindings.at(*symbol);
    }
  }
  for (const Node& node : basic.nodes()) {
    const auto is_large = [&](ValueId operand) {
      const Extent count = element_count(basic.type(operand).shape).substitute(bindings);
      return count.is_static() && count.value() >= kManyRows;
    };
    if (!node.is(Op::kContract) || std::ranges::none_of(node.operands, is_large)) continue;
    const Shape& shape = basic.type(node.result()).shape;
    for (const Extent& side : std::span(shape).last(std::min<size_t>(shape.size(), 2))) {
      if (const auto symbol = side.as_symbol(); symbol && side.substitute(bindings) == 1) tiny[*symbol] = 1;
    }
  }
  return tiny;
}

Tensor fit_tensor(const Tensor& tensor, const TensorType& type) {
  const TensorType expected{type.dtype, type.stored_shape()};
  const bool is_scalar = tensor.dtype() == type.dtype && tensor.size() == 1 && expected.stored_count() == 1;
  if (!is_scalar && tensor.type() != expected)
    throw BadInput("expected {}, found {}", to_string(expected), to_string(tensor.type()));
  return tensor.reshaped(static_shape(expected.shape));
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
