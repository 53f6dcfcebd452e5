// When each instruction of a launch would run, by the pipe model.
#pragma once

#include "backends/ascend/launch.h"

namespace gkfuse::ascend {

/// In cycles from the launch's start, for the first group of cores, which has the most tasks.
struct Timeline {
  struct Span {
    bool is_on_cube;
    Pipe pipe;
    Opcode opcode;
    double start;
    double cycles;
  };

  std::vector<Span> spans;
  /// By pipe, on the kind of core on which it is busier.
  std::array<double, kPipeCount> busy{};
  double cycles = 0;
};

/// For a chip with the most cores, and static shapes. The cores of one kind that are busy, on average, get equal shares
/// of global memory's rate, for their loads and stores together.
Timeline timeline_of(const Launch& launch);

}  // namespace gkfuse::ascend
