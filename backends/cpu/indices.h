// The operators that fail for an index out of range. They come before any kernel follows the indices.
#pragma once

#include "ir/type.h"

namespace gkfuse {

/// Copies `count` indices. Throws BadIndex for the first that is outside [low, high).
void copy_checked_indices(DType dtype, int64_t count, int64_t low, int64_t high, const void* indices, void* copy);

/// For each element of `shape`, the last of `rows` rows of indices that names it, or -1. Throws BadIndex.
void find_last_places(DType dtype, int64_t rows, const Ints& shape, const void* indices, int64_t* places);

}  // namespace gkfuse
