// Chooses a fusion's loop axes, and where on them each output and each reduction lies.
#pragma once

#include <optional>
#include <vector>

#include "fusion/kernel/fusion.h"
#include "fusion/kernel/index.h"

namespace gkfuse {

struct Placement {
  struct Root {
    /// The flat position of the result's element that belongs to a point of the loops.
    Index result;
    /// For a reduction, a contraction or a scatter: the position along each axis that it runs through. Those are the
    /// operand's axes, or [batch..., M, K, N] for a contraction.
    std::vector<Index> domain;
  };

  Shape axes;
  /// By place in the fusion. Set for outputs, reductions, contractions and scatters.
  std::vector<std::optional<Root>> roots;
};

/// Empty if no one loop nest covers all the roots.
std::optional<Placement> place(const Fusion& fusion);

}  // namespace gkfuse
