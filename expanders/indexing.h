// What a host needs to know of the operators that scatter elements.
#pragma once

#include "ir/type.h"

namespace gkfuse {

/// Whether each line of `shape` along the axis has a few indices, as labels or the places of the greatest are. A
/// scatter of those is elementwise work, and any other goes through a table of the whole tensor's size.
bool has_few_in_each_line(const Shape& shape, const Shape& indices, size_t axis);

}  // namespace gkfuse
