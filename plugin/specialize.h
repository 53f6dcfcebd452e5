// From a graph with symbolic extents to one that can run.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// Checks that `tensor` can be the value of `type`, and gives it the stored shape. Symbols that `bindings` lacks take
/// their values from it. A tensor of one element fits any type of one element. Throws BadInput.
Tensor fit_tensor(const Tensor& tensor, const TensorType& type, Bindings& bindings);

/// The graph with its symbols replaced. Those that `bindings` lacks get small arbitrary values, for generated inputs.
/// Throws BadInput if an operator cannot take the shapes that result.
Graph specialize(Graph graph, Bindings bindings);

}  // namespace gkfuse
