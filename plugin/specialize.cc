#include "plugin/specialize.h"

#include "ir/builder.h"
#include "ir/errors.h"
#include "ir/verifier.h"

namespace gkfuse {
namespace {

constexpr int64_t kFirstArbitraryExtent = 19;

}  // namespace

Tensor fit_tensor(const Tensor& tensor, const TensorType& type, Bindings& bindings) {
  const Shape stored = type.stored_shape();
  const Ints& found = tensor.shape();
  for (size_t axis = 0; axis < stored.size() && stored.size() == found.size(); ++axis) {
    if (const std::optional<std::string> symbol = stored[axis].as_symbol()) bindings.emplace(*symbol, found[axis]);
  }
  const TensorType expected{type.dtype, substitute(stored, bindings)};
  const bool is_scalar = tensor.dtype() == type.dtype && tensor.size() == 1 && expected.stored_count() == 1;
  if (!is_scalar && tensor.type() != expected)
    throw BadInput("expected {}, found {}", to_string(expected), to_string(tensor.type()));
  return tensor.reshaped(static_shape(expected.shape));
}

Graph specialize(Graph graph, Bindings bindings) {
  for (const Port& input : graph.inputs()) {
    for (const Extent& extent : graph.type(input.value).shape) {
      for (const auto& term : extent.polynomial()) {
        for (const std::string& symbol : term.first)
          bindings.emplace(symbol, kFirstArbitraryExtent + std::ssize(bindings));
      }
    }
  }
  if (bindings.empty()) return graph;
  graph = inline_kernels(graph);
  graph.substitute(bindings);
  verify(graph);
  return graph;
}

}  // namespace gkfuse
