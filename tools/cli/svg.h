// Pictures as SVG, through Graphviz's libraries.
#pragma once

#include <string>

#include "ir/graph.h"

namespace gkfuse {

/// The picture of `to_dot`, with every edge. Throws Unsupported if Graphviz cannot lay it out whole and soon. It forks,
/// so no other thread may be running.
std::string render_svg(const Graph& graph);

}  // namespace gkfuse
