// Small kernels that do not depend on each other share a launch, so that threads meet once for all of them.
//
// Such a launch is one Kernel, whose body falls apart into the pieces that were joined.
#pragma once

#include "fusion/partition.h"

namespace gkfuse {

constexpr std::string_view kIndependentPattern = "independent";

Partition share_launches(const Graph& graph, Partition partition);

/// What is scheduled and compiled as one.
struct Piece {
  Graph body;
  /// For each input and then each output, its place among the kernel's.
  std::vector<size_t> ports;
};

/// One, unless the kernel has the independent pattern.
std::vector<Piece> pieces_of(const Kernel& kernel);

}  // namespace gkfuse
