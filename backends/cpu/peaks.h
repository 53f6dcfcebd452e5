// How fast this machine is at its best, to judge kernels by.
#pragma once

namespace gkfuse {

struct Peaks {
  /// Read and written together, in a copy that is too large for the caches.
  double bytes_per_second;
  /// In float32, with two for each FMA.
  double operations_per_second;
};

/// Takes about 0.7 s, and 200 MB for that time.
Peaks measure_peaks(int threads);

}  // namespace gkfuse
