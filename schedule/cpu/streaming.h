// How a nest whose data does not fit in the caches keeps memory busy. None of it changes a result.
#pragma once

#include <algorithm>

#include "schedule/cpu/nests.h"

namespace gkfuse {

struct Streaming {
  struct Stream {
    BufferId buffer;
    Index index;
    /// The sweep that prefetches it.
    size_t sweep = 0;
  };

  /// Each tile prefetches these: at its own place in a coming task, or else a little way ahead.
  std::vector<Stream> prefetched;
  bool looks_to_later_task = false;

  /// Rows that an index picks, which no processor can foresee. Each tile prefetches its place in the next row.
  std::vector<Stream> gathered;
  /// Outputs that take non-temporal stores, and so are not read before they are written, if `spare_bytes` is negative
  /// and their dynamic rows turn out to be whole lines.
  std::vector<BufferId> non_temporal;
  Extent spare_bytes;
  bool is_non_temporal(BufferId buffer) const { return std::ranges::count(non_temporal, buffer) != 0; }
};

Streaming plan_streaming(const LoopNest& nest);

}  // namespace gkfuse
