// Finds where MindSpore's views make shared memory visible.
#pragma once

#include <set>

#include "anf.h"

namespace gkfuse::adapter {

/// gkfuse takes a view for a value of its own. These are the nodes that must stay with MindSpore because that would
/// show: views of memory that is updated or that leaves the graph with them, and the updates of such memory.
std::set<AnfNodePtr> find_aliasing_nodes(const AnfNodePtrList& sorted_nodes);

}  // namespace gkfuse::adapter
