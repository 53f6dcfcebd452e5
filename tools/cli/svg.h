// Lays pictures out with Graphviz.
#pragma once

#include <functional>
#include <string>

#include "formats/dot.h"

namespace gkfuse {

/// `make_dot` gives the picture in Graphviz's language. The result has every node and edge. Throws Unsupported if the
/// picture is too big for that, and BadInput if Graphviz cannot read it.
std::string render_svg(const std::function<std::string(CutLabels)>& make_dot);

inline std::string render_svg(const std::string& dot) {
  return render_svg([&](CutLabels /*labels*/) { return dot; });
}

}  // namespace gkfuse
