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
  const MatmulSchedule& sides = *schedule.matmul();
  const Term& product = matmul.space.terms[matmul.product()];
  const int panel = kMatmulVectors * matmul.machine.lanes() * 4 / byte_size(product.dtype);
  // The pitch is an odd number of panels, so that a column's elements do not all fall into one cache set.
  const auto matrix = [&](size_t piece, AxisSet rows, AxisSet columns) {
    return Packed{piece, rows, columns, (ceil_div(block_size(schedule, columns), panel) | 1) * panel};
  };
  // The register tile reads the left operand one element at a time, so it may lie whichever way its tensor does.
  const LoopSpace& space = matmul.space;
  const std::vector<Access> reads =
      accesses_of(space, space.needed_by({matmul_operand(space, product, sides.rows)}), {});
  const size_t innermost = choose_tiling(space, sides.rows | product.reduced, reads, matmul.machine, 1).order.back();
  const Packed left =
      has_axis(sides.rows, innermost) ? matrix(0, product.reduced, sides.rows) : matrix(0, sides.rows, product.reduced);
  return {static_cast<int>(std::min<int64_t>(matmul_rows(matmul.machine), block_size(schedule, sides.rows))),
          panel,
          block_size(schedule, product.reduced),
          left,
          matrix(1, product.reduced, sides.columns),
          matrix(2, sides.rows, sides.columns)};
}

std::vector<Extent> scratch_offsets(const LoopNest& nest) {
  std::vector<Extent> offsets = {0};
  const auto add = [&](const Buffer& piece) {
    offsets.push_back(offsets.back() + ceil_div(piece.bytes(), kCacheLineBytes) * kCacheLineBytes);
  };
  if (const MatmulSchedule* own = nest.schedule.matmul()) {
    // Register tiles may run past a block's edge into padding, whose sums nothing reads.
    const Packing packing = packing_of(nest);
    const Term& product = nest.space.terms[nest.product()];
    const auto size_of = [&](const Packed& matrix) -> Extent {
      return round_up(block_size(nest.schedule, matrix.rows), packing.tile_rows) * matrix.pitch;
    };
    const Extent panels = ceil_div(nest.space.count(own->columns), packing.tile_columns);
    add({product.dtype, own->reads_left_in_place ? 0 : size_of(packing.left)});
    add({product.dtype, own->keeps_right ? panels * packing.tile_columns * nest.space.count(product.reduced)
                                         : size_of(packing.right)});
    add({product.dtype, own->sums_in_place ? 0 : size_of(packing.sums)});
    add({DType::kUInt8, own->keeps_right ? 1 : 0});
  }
  for (const Term& term : nest.space.terms) {
    if (term.kind == Term::Kind::kScan) add({running_type(term.dtype), block_size(nest.schedule, ~term.reduced)});
  }
  for (const Sweep& sweep : nest.sweeps) {
    for (const TermId term : sweep.keeps) add({widened(nest.space.terms[term].dtype), kept_elements(nest, term)});
  }
  return offsets;
}

}  // namespace gkfuse
