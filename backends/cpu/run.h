// Runs a program on memory and threads that belong to someone else.
#pragma once

#include <functional>
#include <span>

#include "backends/cpu/sized_program.h"
#include "runtime/workers.h"

namespace gkfuse {

/// Stands around a launch, and must call `run` once. `ports` holds the body's inputs, then its outputs.
using Watcher = std::function<void(const SizedProgram& program, const CpuProgram::Launch& launch,
                                   std::span<void* const> ports, const std::function<void()>& run)>;

struct Environment {
  Workers& workers;
  /// `SizedProgram::workspace_bytes` of memory whose content does not matter.
  void* workspace;
  bool flushes_subnormals = false;
  Watcher watcher = {};
};

/// `ports` holds the graph's inputs, then its outputs. An output that is the last version of an input is left there.
void run_program(const SizedProgram& program, std::span<void* const> ports, const Environment& environment);

/// What the cost model expects a run to take.
double predicted_nanoseconds(const SizedProgram& program, int threads);

}  // namespace gkfuse
