// From dot to SVG, through Graphviz's libraries.
#pragma once

#include <string>

namespace gkfuse {

/// Lays out a picture in Graphviz's language. Throws Unsupported if it has too many nodes for that to end soon.
std::string render_svg(const std::string& dot);

}  // namespace gkfuse
