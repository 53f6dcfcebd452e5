// All that the CPU has decided about one kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/cpu/staged.h"

namespace gkfuse {

/// A kernel is a few functions, each of which must finish before the next starts: one for each loop nest, or one for
/// all the stages.
struct CpuPlan {
  /// What it takes to run a function, in the plan's symbols.
  struct Demand {
    Extent tasks;
    Extent scratch_bytes;
    Extent points;
    /// The predicted time on one thread.
    double nanoseconds_per_point;
  };

  std::vector<LoopNest> nests;
  std::optional<StagedSchedule> staged = {};
  /// What a function's `sizes` points to: the body's symbols, under the names that `with_numbered_symbols` gives them.
  std::vector<std::string> symbols = {};
  /// What its `buffers` points to. Those without a value of the body are workspace, whose content does not matter.
  std::vector<Buffer> buffers = {};
  /// By function.
  std::vector<Demand> demands = {};
};

/// Renames the symbols after their places in `body.symbols()`, so that equal kernels look equal.
Graph with_numbered_symbols(Graph body);

/// Throws Unsupported if the CPU's schedules cannot run the body. Each dynamic extent is taken to be at least 1.
CpuPlan plan_cpu_kernel(const Graph& body, const Machine& machine);

}  // namespace gkfuse
