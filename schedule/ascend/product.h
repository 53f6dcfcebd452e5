// Divides a matrix product's kernel between the cube and the vector cores.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// Cube and vector cores meet only in global memory. So what the cube unit cannot read or write where it lies goes
/// through a workspace, with a launch on the vector cores. That is also how a convolution's windows become a matrix.
struct ProductParts {
  std::vector<LoopSpace> prologues;
  /// It has all the parts' buffers, and no tile sizes yet.
  Nest cube;
  std::optional<LoopSpace> epilogue;
};

/// `product` is the space's only reduction, and each store has its axes. Throws Unsupported.
ProductParts split_product(LoopSpace space, TermId product);

}  // namespace gkfuse::ascend
