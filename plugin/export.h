// A program as files that link into another, without gkfuse or Halide.
#pragma once

#include <string>

#include "plugin/program.h"

namespace gkfuse {

struct Exported {
  /// What the names of its functions start with.
  std::string name;
  /// C99 and C++: the kernels' declarations, and the functions that call them in order.
  std::string header;
  std::string object;
};

/// `name` is any text, of which the identifier keeps what it can. The program's kernels must all be for `machine`.
Exported export_program(const Program& program, std::string_view name, const Machine& machine);

}  // namespace gkfuse
