// Works out what MindSpore's graph computes on values that are no tensors.
#pragma once

#include <optional>

#include "dialects/imperative/graph.h"
#include "dialects/mindspore/call.h"

namespace gkfuse::mindspore {

/// With a reference for each dynamic extent. Throws a Refusal.
Shape shape_of(const Item& tensor, const ImperativeGraph& graph);

/// The axes over which the gradient of each of two operands is summed, where they broadcast.
std::vector<Shape> gradient_axes(const Shape& a, const Shape& b);

/// The result of arithmetic on scalars, tuples and shapes, in which a dynamic extent is a reference. Empty for other
/// operators, and for scalars that only a run would know. Throws a Refusal.
std::optional<Item> fold(const Call& call, const ImperativeGraph& graph);

}  // namespace gkfuse::mindspore
