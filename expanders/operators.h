// Assembles the operator table.
#pragma once

#include "ir/operator.h"

namespace gkfuse {

/// Every operator that gkfuse knows: basic, composite, library and opaque.
const OpTable& builtin_operators();

}  // namespace gkfuse
