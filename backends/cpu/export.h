// A program as files that link into another, without gkfuse or Halide.
#pragma once

#include <string>

#include "backends/cpu/program.h"

namespace gkfuse {

struct Exported {
  /// C99 and C++: the kernels' declarations, and the functions that call them in order.
  std::string header;
  std::string object;
};

/// `name` is an identifier, with which the functions' names start. The program's kernels must all be for `machine`.
Exported export_program(const CpuProgram& program, const std::string& name, const Machine& machine);

}  // namespace gkfuse
