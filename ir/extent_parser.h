// Shapes as people write them.
#pragma once

#include <string_view>

#include "ir/type.h"

namespace gkfuse {

/// Reads extents that are separated by commas, such as `b*s, 768`. Each is made of integers, names, `+`, `-`, `*` and
/// round brackets. Throws BadInput.
Shape parse_shape(std::string_view text);

}  // namespace gkfuse
