// The pipe model: what an instruction costs, and from that a nest.
#pragma once

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

struct Cost {
  /// For which it keeps its pipe busy, if global memory keeps up.
  double cycles = 0;
  /// What it moves to or from global memory.
  double bytes = 0;
};

/// `counts` has, by axis, how much of the tile lies inside the tensors.
Cost cost_of(const Nest& nest, const Instruction& instruction, const Ints& counts);

/// The cycles that global memory takes for one byte of a nest's traffic, at its full rate. HBM delivers each byte of a
/// tensor once, and L2 serves it from then on.
double bus_cycles_per_byte(const Nest& nest);

/// A launch takes as long as its busiest pipe or the bus, plus the time to fill and drain the others.
double estimated_cycles(const Nest& nest);

/// The least that the cube cores could take for the nest's products.
double peak_cube_cycles(const Nest& nest);

}  // namespace gkfuse::ascend
