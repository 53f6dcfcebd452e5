// Sizes far above real use, past which gkfuse refuses at once. docs/commands.md lists them.
#pragma once

#include <cstdint>

#include "ir/errors.h"

namespace gkfuse {

struct Limit {
  int64_t most;
  const char* what;

  /// Throws Unsupported.
  void check(int64_t found) const {
    if (found > most) throw Unsupported("the limit is {} {}, and this has {}", most, what, found);
  }
};

namespace limit {
/// Protobuf's own.
inline constexpr Limit kGraphFile{INT32_MAX, "bytes in a graph file"};
inline constexpr Limit kOperators{1'000'000, "operators in a graph"};
inline constexpr Limit kRank{32, "axes in a tensor"};
inline constexpr Limit kTensor{int64_t{1} << 40, "bytes in a tensor"};
inline constexpr Limit kFactors{1000, "factors in a dynamic extent"};
inline constexpr Limit kListItems{100'000, "items in a list"};
inline constexpr Limit kListDepth{32, "lists within each other"};
}  // namespace limit

}  // namespace gkfuse
