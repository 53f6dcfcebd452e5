// The way of a graph from its import to its kernels.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "fusion/target.h"

namespace gkfuse {

struct PipelineOptions {
  /// Some of `optional_passes()`. Only a graph without empty tensors can do without "simplify".
  std::set<std::string, std::less<>> disabled_passes = {};
  bool fast_math = false;
  /// Sees the graph after each pass.
  std::function<void(std::string_view pass, const Graph& graph)> observer = {};
};

/// Those without which the graph still runs. Without "cluster", each basic operator is a kernel of its own.
std::vector<std::string> optional_passes();

/// Gives the fused graph. One that is already fused for `target` stays as it is. Needs a verified graph.
Graph optimize(Graph graph, const Target& target, const PipelineOptions& options = {});

/// The graph in basic operators and with nothing changed but what fast math does, as the interpreter takes it. Throws
/// Unsupported if it holds an operator that has no formula. It comes before `specialize`, since a formula may take a
/// short cut for an extent that it knows to be 1.
Graph reference_form(const Graph& graph, bool fast_math = false, bool multiplies_halves = false);

}  // namespace gkfuse
