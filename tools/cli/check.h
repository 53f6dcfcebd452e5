// Decides whether a case is right, for `replay` and `shrink` alike.
#pragma once

#include "ir/reference/comparison.h"
#include "tools/cli/workload.h"

namespace gkfuse {

struct Check {
  BoundedResults reference;
  Comparison whole;
  /// Made on the CPU where the bounds say too little at the graph's end: each kernel, on the inputs that it got.
  std::optional<Comparison> by_kernel;
  /// The results are not the recorded ones, and the bounds are too wide to say whether they may differ so.
  bool leaves_recording_open = false;

  const Comparison& last() const { return by_kernel ? *by_kernel : whole; }
};

Check check(const Workload& workload, const CommonOptions& common, ThreadPool& pool, uint64_t seed);

}  // namespace gkfuse
