// The results that one task leaves in the workspace, for reductions that a later nest finishes.
#pragma once

#include "schedule/cpu/nests.h"
#include "schedule/halide/access.h"
#include "schedule/halide/combiner.h"

namespace gkfuse {

class PartialResults {
 public:
  PartialResults(const LoopNest& nest, Block block) : nest_(nest), block_(std::move(block)) {}

  void clear(Scope& task, const Tiling& tiling) const;
  /// `values` have the lanes of `axes`.
  void add(Scope& scope, TermId reduction, const Carried& values, AxisSet axes) const;

 private:
  std::vector<Address> addresses(const Partial& partial) const;

  const LoopNest& nest_;
  const Block block_;
};

}  // namespace gkfuse
