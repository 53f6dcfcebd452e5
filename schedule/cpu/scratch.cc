#include "schedule/cpu/scratch.h"

#include <algorithm>

#include "ir/memory.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/sweeps.h"

namespace gkfuse {
namespace {

int64_t block_size(const Schedule& schedule, AxisSet axes) {
  int64_t size = 1;
  for (const size_t axis : only(axes, schedule.tiling.order)) size *= schedule.block[axis];
  return size;
}

}  // namespace

Packing packing_of(const LoopNest& matmul) {
  const Schedule& schedule = matmul.schedule;
  const Term& product = matmul.space.terms[matmul.product()];
  const int panel = kMatmulVectors * matmul.machine.lanes() * 4 / byte_size(product.dtype);
  // The pitch is an odd number of panels, so that a column's elements do not all fall into one cache set.
  const auto matrix = [&](size_t piece, AxisSet rows, AxisSet columns) {
    return Packed{piece, rows, columns, (ceil_div(block_size(schedule, columns), panel) | 1) * panel};
  };
  // The register tile reads the left operand one element at a time, so it may lie whichever way its tensor does.
  const LoopSpace& space = matmul.space;
  const std::vector<Access> reads =
      accesses_of(space, space.needed_by({matmul_operand(space, product, schedule.rows)}), {});
  const size_t innermost = choose_tiling(space, schedule.rows | product.reduced, reads, matmul.machine, 1).order.back();
  const Packed left = has_axis(schedule.rows, innermost) ? matrix(0, product.reduced, schedule.rows)
                                                         : matrix(0, schedule.rows, product.reduced);
  return {static_cast<int>(std::min<int64_t>(matmul_rows(matmul.machine), block_size(schedule, schedule.rows))),
          panel,
          block_size(schedule, product.reduced),
          left,
          matrix(1, product.reduced, schedule.columns),
          matrix(2, schedule.rows, schedule.columns)};
}

std::vector<Extent> scratch_offsets(const LoopNest& nest) {
  std::vector<Extent> offsets = {0};
  const auto add = [&](const Buffer& piece) {
    offsets.push_back(offsets.back() + ceil_div(piece.bytes(), kCacheLineBytes) * kCacheLineBytes);
  };
  if (nest.schedule.pattern == Pattern::kMatmul) {
    // Register tiles may run past a block's edge into padding, whose sums nothing reads.
    const Packing packing = packing_of(nest);
    for (const Packed& matrix : {packing.left, packing.right, packing.sums}) {
      add({nest.space.terms[nest.product()].dtype,
           round_up(block_size(nest.schedule, matrix.rows), packing.tile_rows) * matrix.pitch});
    }
  }
  for (const Sweep& sweep : nest.sweeps) {
    for (const TermId term : sweep.keeps) add({widened(nest.space.terms[term].dtype), kept_elements(nest, term)});
  }
  return offsets;
}

}  // namespace gkfuse
