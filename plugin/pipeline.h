// The way of a graph from its import to its kernels.
#pragma once

#include <functional>
#include <string_view>

#include "fusion/target.h"

namespace gkfuse {

struct PipelineOptions {
  /// Without it, each basic operator becomes a kernel of its own.
  bool fuse = true;
  /// Only a graph without empty tensors can do without.
  bool simplify = true;
  bool fast_math = false;
  /// Sees the graph after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> observer = {};
};

/// Gives the fused graph. One that is already fused for `target` stays as it is. Needs a verified graph.
Graph optimize(Graph graph, const Target& target, const PipelineOptions& options = {});

/// The graph in basic operators and with nothing changed but what fast math does, as the interpreter takes it. Throws
/// Unsupported if it holds an operator that has no formula. It comes before `specialize`, since a formula may take a
/// short cut for an extent that it knows to be 1.
Graph reference_form(const Graph& graph, bool fast_math = false);

}  // namespace gkfuse
