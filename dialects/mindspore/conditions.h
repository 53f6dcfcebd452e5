// A graph that branches on a dynamic extent, as in `if x.shape[0] > 4`, is cut there, and returns the truth. No number
// stands for that before the run. So it is kept as a formula of extents, which a kernel can compute.
#pragma once

#include <optional>

#include "dialects/mindspore/call.h"

namespace gkfuse::mindspore {

/// For a comparison or a logical operator on integers, truths and tuples of integers, some of which are dynamic.
std::optional<Item> defer_condition(const Call& call);

bool is_condition(const Item& item);

/// Whether it is an integer, a truth or a condition.
bool is_countable(const Item& item);

/// Such an item as a scalar.
Value to_scalar(Builder& builder, const Item& item, DType dtype);

}  // namespace gkfuse::mindspore
