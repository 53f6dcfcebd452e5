// Fills memory that a run must write before it reads, so that what it fails to write cannot pass for right.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace gkfuse {

/// In every type it is a huge number, where a NaN could be the right result.
constexpr std::byte kOutputPoison{0x7b};

inline void poison_output(std::span<std::byte> bytes) { std::ranges::fill(bytes, kOutputPoison); }

/// With NaNs, which survive even a product with 0.
inline void poison_workspace(std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); }

}  // namespace gkfuse
