// Draws a graph, fused or not.
#pragma once

#include <string>

#include "ir/graph.h"

namespace gkfuse {

/// Whether Graphviz makes room for the label of a cut edge, or puts it where room is left. The first reads better, but
/// can break the layout of a big graph.
enum class CutLabels : uint8_t { kInLayout, kAfterLayout };

/// A picture of the graph in Graphviz's language. A kernel is a box with its pattern and the bytes that it saves, and a
/// cut edge is red and says why. The operators that came from one of the user's are drawn as one node.
std::string to_dot(const Graph& graph, CutLabels labels = CutLabels::kInLayout);

}  // namespace gkfuse
