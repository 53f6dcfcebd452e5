// Tells the files that `compile` wrote for a graph from a user's own, and from another graph's.
#pragma once

#include <string>

#include "tools/cli/commands.h"

namespace gkfuse {

/// Ends each text among `files` with a line that gives the graph's name, as it was before it became an identifier.
void sign(Files& files, const std::string& graph);

/// Throws BadInput if one of `files` would replace, in `folder`, anything but what gkfuse wrote for that graph.
void require_replaceable(const Files& files, const std::string& graph, const Path& folder);

}  // namespace gkfuse
