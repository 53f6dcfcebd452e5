// Finds which dynamic extents are equal, from the rules of the operators that meet them.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

/// A factor's name, and the extent that it turned out to be.
using Tie = Bindings::value_type;

/// The value of a symbol of `extent` that makes it equal to `other`, if one can be solved for.
std::optional<Tie> tie_of(const Extent& extent, const Extent& other);

/// A step towards making the two shapes equal. Empty if they never can be.
std::optional<Tie> tie_for(const UnequalShapes& unequal);

/// The ties under which the operator takes its operands, to be applied in order. Empty if it needs none, or none help.
std::vector<Tie> ties_needed(const OpDef& op, std::vector<TensorType> operands, Attributes attrs);

std::vector<TensorType> tied(std::vector<TensorType> types, const std::vector<Tie>& ties);

}  // namespace gkfuse
