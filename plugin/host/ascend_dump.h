// A host's graph as source for the NPU.
#pragma once

#include "plugin/host/journal.h"
#include "plugin/host/selection.h"
#include "plugin/pipeline.h"

namespace gkfuse {

/// Writes the source of all that the NPU can run of a host's graph, also what the host keeps on the CPU: a folder for
/// each region, and `regions.txt`, which lists them in order with the operators between them. Throws BadInput.
void dump_for_ascend(const ImperativeGraph& host, const HostOptions& options, const PipelineOptions& pipeline,
                     const std::filesystem::path& folder, Journal& journal);

}  // namespace gkfuse
