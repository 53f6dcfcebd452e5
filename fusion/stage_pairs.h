// Proposes which clusters may become stages of one kernel. The target then says whether that gains.
#pragma once

#include <vector>

#include "fusion/cluster_graph.h"

namespace gkfuse {

/// Whether a reduction among the nodes has its result spread over its rows again, as in a softmax or a layer norm.
bool normalises_rows(const Graph& graph, const std::vector<NodeId>& nodes);

/// For a cluster that normalises rows: the products that make its rows, and the batched products that read what it
/// makes or reads. Those are what attention and its gradient consist of.
std::vector<ClusterId> stage_partners(const Graph& graph, const ClusterGraph& clusters, ClusterId group);

}  // namespace gkfuse
