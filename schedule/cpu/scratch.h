// What a nest keeps in the memory that each thread has to itself.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// The type of a scan's or a scatter's running results.
inline DType running_type(DType scanned) { return is_float(scanned) ? DType::kFloat64 : scanned; }

/// A product's three matrices and its note of finiteness, the running results of a scan or a scatter, or else the kept
/// terms in the order of their sweeps. Each piece starts on a cache line, so the result has where each one does, in
/// bytes, and then where the last one ends.
std::vector<Extent> scratch_offsets(const LoopNest& nest);

}  // namespace gkfuse
