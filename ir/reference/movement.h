// The operators that only move elements.
#pragma once

#include <span>

#include "ir/graph.h"

namespace gkfuse {

/// Evaluates Reshape, Transpose, BroadcastTo, Subsample, PadAkg, Concat, Window, Gather or Assign.
Tensor move_elements(const Node& node, std::span<const Tensor> operands, const TensorType& result);

/// Repeats `x` under numpy's rules.
Tensor broadcast_tensor(const Tensor& x, const Ints& shape);

}  // namespace gkfuse
