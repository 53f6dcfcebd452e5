// When each instruction of a launch would run, by the pipe model.
#pragma once

#include "backends/ascend/tile_ir.h"

namespace gkfuse::ascend {

/// In cycles from the launch's start, for the first core, which has the most tasks.
struct Timeline {
  struct Span {
    Pipe pipe;
    Opcode opcode;
    double start;
    double cycles;
  };

  std::vector<Span> spans;
  /// By pipe.
  std::array<double, kPipeCount> busy{};
  double cycles = 0;
};

/// The cores that are busy, on average, get equal shares of global memory's rate, for their loads and stores together.
Timeline timeline_of(const Launch& launch);

}  // namespace gkfuse::ascend
