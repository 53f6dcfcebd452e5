// A routine's tile IR as C++ for Huawei's PTO headers, in their manual mode.
#pragma once

#include "backends/ascend/source_text.h"
#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// The body of a function that has `core`, `cores`, each symbol, and `buffer0`, `buffer1` and so on.
void print_routine(const Routine& routine, SourceText& source);

}  // namespace gkfuse::ascend
