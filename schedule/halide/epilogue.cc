#include "schedule/halide/epilogue.h"

#include "schedule/cpu/product.h"
#include "schedule/halide/accumulator.h"
#include "schedule/halide/block_copy.h"
#include "schedule/halide/partials.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

BlockCopy loops_for(const FinishedStrip& finished, const std::vector<TermId>& roots) {
  const auto& [nest, sums, strip, grain] = finished;
  return {nest.space,
          epilogue_terms(nest.space, *nest.schedule.matmul(), roots),
          nest.space.terms[nest.product()].axes,
          sums[0],
          strip,
          grain};
}

void read_sums(Scope& tile, const FinishedStrip& finished, Address matrix) {
  for (size_t i = 0; i < finished.sums.size(); ++i) {
    matrix.origin = finished.sums[i].origin;
    tile.remember(finished.nest.schedule.matmul()->products[i].sums, tile.bind(read_tile(tile, matrix)));
  }
}

}  // namespace

void write_outputs(Scope& scope, const FinishedStrip& finished) {
  BlockCopy copy = loops_for(finished, values_of(finished.nest.space.stores));
  copy.emit(scope, [&](Scope& tile) {
    read_sums(tile, finished, copy.matrix);
    emit_stores(tile, copy.space.stores);
  });
}

void clear_statistics(Scope& task, const LoopNest& nest, const Block& block) {
  PartialResults(nest, block).clear(task, nest.schedule.tiling);
}

void add_to_statistics(Scope& scope, const FinishedStrip& finished, const Block& block) {
  const LoopNest& nest = finished.nest;
  if (nest.partials.empty()) return;
  std::vector<TermId> reductions;
  reductions.reserve(nest.partials.size());
  for (const Partial& partial : nest.partials) reductions.push_back(partial.reduction);
  BlockCopy copy = loops_for(finished, reductions);
  copy.space.stores.clear();
  const Tiling tiling = copy.tiles(scope.machine());
  const AxisSet kept = nest.space.terms[reductions[0]].axes;
  const AxisSet swept = nest.space.terms[reductions[0]].reduced;

  Scope loops(nest.space, scope.machine());
  loops.keep_terms_inside();
  loops.for_tiles(tiling, only(kept, tiling.order), finished.strip, [&](Scope& channels) {
    std::vector<Accumulator> running;
    running.reserve(reductions.size());
    for (const TermId id : reductions)
      running.emplace_back(channels, nest.space.terms[id], lanes_of_sweep(channels, tiling, swept), /*is_wide=*/true);
    channels.for_tiles(tiling, only(swept, tiling.order), finished.strip, [&](Scope& tile) {
      read_sums(tile, finished, copy.matrix);
      for (const Accumulator& lanes : running) lanes.add(tile);
    });
    for (size_t i = 0; i < reductions.size(); ++i)
      PartialResults(nest, block).add(channels, reductions[i], running[i].results(channels, swept), kept);
  });
  scope.add(loops.finish());
}

}  // namespace gkfuse
