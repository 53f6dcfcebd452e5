// What the reductions that carry several values mean, in plain reductions of which one waits for the other.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace gkfuse {

/// For any floating-point type. It keeps the reduced axes, with extent 1.
Value variance_in_two_passes(Value x, const Ints& axes);

/// The same graph without ReduceVariance, ReduceArgMax and ReduceArgMin. Empty if it has none.
std::optional<Graph> in_two_passes(const Graph& graph);

}  // namespace gkfuse
