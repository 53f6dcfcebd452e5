// One part of the user's model, cut out of a graph for looking at.
#pragma once

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

/// By node: whether it holds an operator of the scope `path`, or of one below it. A constant or a reshape goes with
/// whatever reads it. Throws BadInput if there is none.
std::vector<bool> members_of(const Graph& graph, std::string_view path);

/// What the members get from the rest is an input, and what they give to it an output.
Graph within_scope(const Graph& graph, std::string_view path);

}  // namespace gkfuse
