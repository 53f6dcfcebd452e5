// Writing through a view.
#pragma once

#include "ir/builder.h"

namespace gkfuse {

/// The content of `base` once `view`, which was computed from it, holds `content`. Throws Unsupported for a view that
/// shows an element twice.
Value write_through(Value view, Value base, Value content);

}  // namespace gkfuse
