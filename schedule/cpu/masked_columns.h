// Finds the sums of a product that a mask throws away, such as the scores that causal attention never looks at.
#pragma once

#include <optional>
#include <vector>

#include "schedule/cpu/schedule.h"

namespace gkfuse {

struct Mask {
  /// Loops that write, for each column, whether the Select takes it in any row of the block.
  LoopSpace loops;
  /// The stage with the Select, and what that may leave out.
  size_t reader;
  std::optional<MaskedColumns> columns;
};

/// Finds one if the stage `product` is a product whose sums are read only through one side of a Select. Its booleans
/// get a new buffer among `buffers`.
std::optional<Mask> find_mask(const std::vector<LoopSpace>& stages, size_t product, std::vector<Buffer>& buffers);

}  // namespace gkfuse
