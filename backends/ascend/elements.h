// The simulator's elements. A double holds each exactly, and rounding it again gives the exactly rounded result.
#pragma once

#include <cstddef>
#include <span>

#include "ir/dtype.h"

namespace gkfuse::ascend {

/// kBool stands for the bits of a mask.
void read_elements(DType dtype, const std::byte* from, std::span<double> to);
/// Floats round to nearest even. Integers must be in range.
void write_elements(DType dtype, std::span<const double> from, std::byte* to);

}  // namespace gkfuse::ascend
