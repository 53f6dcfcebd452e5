// The pipe model: what an instruction costs, and from that a nest.
#pragma once

#include "schedule/ascend/sizing.h"

namespace gkfuse::ascend {

struct Cost {
  /// For which it keeps its pipe busy, if global memory keeps up.
  double cycles = 0;
  /// What it moves to or from global memory.
  double bytes = 0;
  /// For which the scalar unit can issue nothing else.
  double scalar_cycles = 0;
};

/// `counts` has, by axis, how much of the tile lies inside the tensors.
Cost cost_of(const Nest& nest, const Sizing& sizing, const Instruction& instruction, const Ints& counts);

/// What nests move to and from global memory. HBM delivers each byte of a tensor once, and L2 serves it from then on.
/// A relay's slots stay in L2, but for the share of them that it has no room for.
class Traffic {
 public:
  void add(const Nest& nest, const Sizing& sizing, double times = 1);

  double bytes() const;
  /// At the full rates of both.
  double cycles() const;

 private:
  struct Moved {
    double bytes = 0;
    double buffer_bytes = 0;
  };

  /// By buffer, for loads and for stores.
  std::vector<std::array<Moved, 2>> moved_;
};

/// A nest takes as long as its busiest pipe or the bus, plus the time to fill and drain the others.
double estimated_cycles(const Nest& nest, const Sizing& sizing);

/// The least that the cube cores could take for the nest's products.
double peak_cube_cycles(const Nest& nest, const Sizing& sizing);

}  // namespace gkfuse::ascend
