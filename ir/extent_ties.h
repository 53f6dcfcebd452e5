// Neither kernel JSON nor a host says which dynamic extents are equal, so that is found from what the operators need.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

/// A symbol, and the extent that it turned out to be.
using Tie = Bindings::value_type;

/// The value of a symbol of `extent` that makes it equal to `other`, if one can be solved for.
std::optional<Tie> tie_of(const Extent& extent, const Extent& other);

/// Few ties under which the operator takes its operands, to be applied in order. Empty if it needs none, or none help.
std::vector<Tie> ties_needed(const OpDef& op, std::vector<TensorType> operands, const Attributes& attrs);

std::vector<TensorType> tied(std::vector<TensorType> types, const std::vector<Tie>& ties);

/// The same operators on inputs of other shapes, in which each -1 is a new symbol. Throws BadInput if they do not fit.
Graph with_input_shapes(const Graph& graph, const std::vector<Ints>& shapes);

}  // namespace gkfuse
