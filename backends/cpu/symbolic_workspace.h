// A program's temporary memory, laid out once for all values of its symbols, as exported code needs it.
#pragma once

#include "backends/cpu/program.h"

namespace gkfuse {

struct SymbolicWorkspace {
  /// By temporary.
  std::vector<Extent> offsets;
  Extent arena_bytes;
  /// For each thread.
  Extent scratch_bytes;
};

SymbolicWorkspace lay_out_workspace(const CpuProgram& program);

}  // namespace gkfuse
