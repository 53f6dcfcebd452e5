// Writes the result of fusion back into MindSpore's graph.
#pragma once

#include "import.h"
#include "region_kernel.h"

namespace gkfuse::adapter {

/// Puts a node for each region in place of those that it replaces. The regions are in an order in which they can run.
/// All that can fail happens before the first edge changes.
void replace_regions(const mindspore::KernelGraphPtr& target, const gkfuse_graph* graph, Imported imported,
                     const std::vector<RegionPtr>& regions);

}  // namespace gkfuse::adapter
