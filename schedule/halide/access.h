// Reads and writes a tile as a few contiguous runs and a shuffle.
#pragma once

#include <string>
#include <vector>

#include "schedule/halide/scope.h"

namespace gkfuse {

/// Where the current tile lies in a buffer.
struct Address {
  /// A part of the position that was computed, and may differ from lane to lane.
  struct Lookup {
    Expr value;
    AxisSet axes;
    Extent stride;
  };

  std::string buffer;
  DType dtype;
  /// The position at which every axis is 0.
  Expr origin;
  Shape strides;
  std::vector<Lookup> lookups = {};

  /// The axes along which the position varies.
  AxisSet axes() const;
};

inline std::string buffer_name(BufferId buffer) { return "buffer" + std::to_string(buffer); }
inline std::string scratch_name(size_t piece) { return "piece" + std::to_string(piece); }

/// The position of each lane, as int64.
Expr positions_of(Scope& scope, const Address& address);

/// The result has the lanes of the address's axes. If `size` is given, positions may fall outside [0, size); nothing is
/// read there, and their lanes are meaningless.
Expr read_tile(Scope& scope, const Address& address, const std::optional<Extent>& size = std::nullopt);

/// `value` has the lanes of the address's axes. Where `is_non_temporal` holds, aligned runs go past the caches.
void write_tile(Scope& scope, const Address& address, const Expr& value, const Expr& is_non_temporal = {});

/// Asks for each cache line of the tile.
void prefetch_tile(Scope& scope, const Address& address);

}  // namespace gkfuse
