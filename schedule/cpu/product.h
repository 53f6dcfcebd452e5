// What the schedulers of matrix products and of convolutions share. They say which axes are rows and which are columns,
// and the rest follows here.
#pragma once

#include <vector>

#include "schedule/cpu/scheduler.h"

namespace gkfuse {

/// The sides for which operand 0 or 1 of the contraction is the left one.
MatmulSchedule with_left_operand(const LoopSpace& space, const Term& product, size_t side);

/// Schedules each way to assign the sides, and gives the one that is predicted to be fastest.
std::variant<Schedule, Reason> fastest_product(const Problem& problem, const Term& product,
                                               const std::vector<MatmulSchedule>& ways);

/// Which terms these roots need once the products are finished.
std::vector<bool> epilogue_terms(const LoopSpace& space, const MatmulSchedule& own, const std::vector<TermId>& roots);

/// Whether no register tile runs past the end of a block, along the rows or the columns.
bool has_whole_tiles(const LoopSpace& space, const Schedule& schedule, AxisSet side, int tile);

/// How many elements of a product's sums one vector register holds.
inline int product_lanes(const Machine& machine, const Term& product) {
  return machine.lanes() * 4 / byte_size(product.dtype);
}

}  // namespace gkfuse
