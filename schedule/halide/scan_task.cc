// A task keeps one running result for each line of its block, and takes all the lines one step further at a time.
// Floats run in float64, so the error does not grow with the length.
#include <algorithm>

#include "ir/reduction.h"
#include "schedule/cpu/scratch.h"
#include "schedule/halide/arithmetic.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

/// Halide counts iterations in 32 bits.
constexpr int64_t kLongestLoop = int64_t{1} << 30;

Address running_results(const Schedule& schedule, const Term& scan, const Block& block) {
  Address address{scratch_name(0), running_type(scan.dtype), position(0), Shape(block.size())};
  const std::vector<size_t> lines = only(~scan.reduced, schedule.tiling.order);
  int64_t stride = 1;
  for (auto axis = lines.rbegin(); axis != lines.rend(); stride *= schedule.block[*axis++]) {
    address.strides[*axis] = stride;
    address.origin = address.origin - block[*axis].begin * position(stride);
  }
  return address;
}

}  // namespace

void emit_scan_task(const LoopNest& nest, Scope& task, const Block& block) {
  const LoopSpace& space = nest.space;
  const Tiling& tiling = nest.schedule.tiling;
  const auto found = std::ranges::find(space.terms, Term::Kind::kScan, &Term::kind);
  const Term& scan = *found;
  const Address running = running_results(nest.schedule, scan, block);
  task.for_tiles(tiling, only(~scan.reduced, tiling.order), block, [&](Scope& tile) {
    write_tile(tile, running, literal(identity_of(scan.op, running.dtype), lane_count(tile.lanes(scan.axes))));
  });
  const auto step = [&](Scope& tile) {
    const Expr before = tile.bind(read_tile(tile, running));
    const Expr next = tile.bind(convert(value_of(tile, scan.operands[0], scan.axes), scan.dtype, running.dtype));
    const Expr after = tile.bind(apply(nest.machine, scan.op, {before, next}, running.dtype, running.dtype));
    write_tile(tile, running, after);
    tile.remember(found - space.terms.begin(),
                  tile.bind(convert(scan.is_exclusive ? before : after, running.dtype, scan.dtype)));
    emit_stores(tile, space.stores);
  };
  task.for_blocks(only(scan.reduced, tiling.order), Ints(block.size(), kLongestLoop), block,
                  [&](Scope& scope, const Block& part) { scope.for_tiles(tiling, tiling.order, part, step); });
}

}  // namespace gkfuse
