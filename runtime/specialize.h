// From a graph with symbolic extents, and the shapes that it meets, to what can run.
#pragma once

#include "ir/graph.h"

namespace gkfuse {

/// A stored shape for each input of a graph.
using InputShapes = std::vector<Ints>;

InputShapes shapes_of(const Graph& graph, const NamedTensors& inputs);

/// A number for each symbol that follows from the inputs' extents. Where the shapes disagree, it prefers one that is
/// not 1.
Bindings bind_symbols(const Graph& graph, const InputShapes& shapes);
Bindings bind_symbols(const std::vector<Shape>& symbolic, const InputShapes& shapes);

/// Dynamic extents are taken to be equal where an operator could also broadcast a 1. This finds where it must: the
/// result has 1 at those axes, and -1 at all others. It is empty if there are none.
InputShapes broadcast_axes(const Graph& graph, const InputShapes& shapes);

/// The symbols that are the last extent of a large tensor and turn out to be only a few elements. A dynamic kernel
/// would spend a vector on each such row, so they are worth kernels of their own, of which there can be only a few.
/// The same holds for the single row or column of a large product, on which it would spend a whole register tile.
Bindings tiny_inner_extents(const Graph& basic, const Bindings& bindings);

/// Checks that `tensor` can be the value of the static `type`, and gives it the stored shape. A tensor of one element
/// fits any type of one element. Throws BadInput.
Tensor fit_tensor(const Tensor& tensor, const TensorType& type);

/// The graph with its symbols replaced. Those that `bindings` lacks get small arbitrary values, for generated inputs.
/// Throws BadInput if an operator cannot take the shapes that result.
Graph specialize(Graph graph, Bindings bindings);

}  // namespace gkfuse
