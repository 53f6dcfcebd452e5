// Divides a matrix product's kernel between the cube and the vector cores.
#pragma once

#include <optional>
#include <vector>

#include "fusion/kernel/loop_space.h"

namespace gkfuse::ascend {

/// Cube and vector cores meet only in global memory. So what the cube unit cannot read or write where it lies goes
/// through a workspace, by way of the vector cores.
struct ProductParts {
  std::vector<LoopSpace> prologues;
  /// For `cube_nest`. It has all the parts' buffers.
  LoopSpace cube;
  std::optional<LoopSpace> epilogue;
};

/// The ways to divide it, which differ in how much they copy so that the cube unit's matrices are large and even. The
/// space's only reduction is a matmul, and each store has its axes. Throws Unsupported.
std::vector<ProductParts> splits_of(const LoopSpace& space);

}  // namespace gkfuse::ascend
