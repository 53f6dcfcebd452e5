// A host's graph as it will run, for a dump.
#pragma once

#include <vector>

#include "plugin/host/subgraph.h"

namespace gkfuse {

/// Has, in the place of each subgraph, the kernels of its graph in `fused`. All three lists go by group.
Graph with_regions_fused(const ImperativeGraph& host, const std::vector<Group>& groups,
                         const std::vector<std::optional<Subgraph>>& subgraphs, const std::vector<const Graph*>& fused);

}  // namespace gkfuse
