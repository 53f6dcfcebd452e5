// With dynamic shapes, MindSpore's gradients work out their shapes and axes in ShapeCalc nodes, each with a functor.
// What one gives, even its length, may depend on which extents are 1. So it is kept as a call, which is made anew
// whenever an operator that needs it is inferred.
#pragma once

#include <optional>

#include "dialects/mindspore/call.h"

namespace gkfuse::mindspore {

/// An item for each result of a ShapeCalc, or empty if gkfuse does not know its functor.
std::optional<Item> defer_functor(const Call& call);

bool holds_deferred(const Item& item);

/// Makes the calls that the item holds, on the shapes that their tensors have now. Throws a Refusal.
Item with_functors_called(const Item& item);

}  // namespace gkfuse::mindspore
