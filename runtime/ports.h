// A graph's ports, which are its inputs and then its outputs, and the tensors that lie at their addresses.
#pragma once

#include <span>

#include "ir/graph.h"

namespace gkfuse {

/// Which port holds the memory of one of the graph's results.
size_t port_of(const Graph& graph, ValueId result);

/// A copy of what lies at `address`.
Tensor read_tensor(const TensorType& type, const void* address);
/// Copies of the tensors that a graph's inputs or results have in `ports`.
NamedTensors read_inputs(const Graph& graph, std::span<void* const> ports);
NamedTensors read_results(const Graph& graph, std::span<void* const> ports);

}  // namespace gkfuse
