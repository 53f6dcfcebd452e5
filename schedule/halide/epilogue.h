// What follows a product in its task, while its sums are near the core.
#pragma once

#include "schedule/cpu/nests.h"
#include "schedule/halide/access.h"

namespace gkfuse {

/// A strip of the result whose sums are finished.
struct FinishedStrip {
  const LoopNest& nest;
  /// By product. They differ only in their origins.
  std::vector<Address> sums;
  Block strip;
  /// As in BlockCopy.
  Ints grain;
};

void write_outputs(Scope& scope, const FinishedStrip& finished);

/// The sums that a batch norm takes of the result. Each task leaves those of its `block` in the workspace.
void clear_statistics(Scope& task, const LoopNest& nest, const Block& block);
void add_to_statistics(Scope& scope, const FinishedStrip& finished, const Block& block);

}  // namespace gkfuse
