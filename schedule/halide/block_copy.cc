#include "schedule/halide/block_copy.h"

#include <algorithm>
#include <numeric>

#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

constexpr int kVectorsPerTile = 2;
constexpr int64_t kPrefetchedRows = 8;

}  // namespace

void BlockCopy::fold(const Overlap& overlap) {
  const auto& [coarse, fine, step] = overlap;
  const bool is_dense = grain[fine] == 0 && space.axes[fine] == step;
  const bool is_whole = grain[coarse] == 0 && grain[fine] == 0;
  fold_overlap(space, overlap);
  block[fine] = {position(0), block[coarse].begin * position(step) + block[fine].begin,
                 is_whole ? position(space.axes[fine])
                          : (block[coarse].length - position(1)) * position(step) + block[fine].length};
  grain[fine] = is_dense ? grain[coarse] * step : 0;
  // Blocks of windows overlap, so the axis no longer says where a block's last tile ends. Only the block's length does.
  if (!is_dense && !is_whole) space.axes[fine] = Extent::symbol("unknown");
  matrix.strides[coarse] = 0;
  axes &= ~axis_bit(coarse);
}

/// What another operand has split, such as the channels and the taps of a filter, may be one long run here.
bool BlockCopy::merge_two_axes(int lanes) {
  const Index in_matrix{0, matrix.strides, {}};
  std::vector<const Index*> indices = indices_of(space, terms);
  indices.push_back(&in_matrix);
  for (const Store& store : space.stores) indices.push_back(&store.index);
  for (size_t inner = 0; inner < space.axes.size(); ++inner) {
    if (!has_axis(axes, inner) || grain[inner] != 0 || !space.axes[inner].is_static()) continue;
    for (size_t outer = 0; outer < space.axes.size(); ++outer) {
      const Overlap pair{outer, inner, space.axes[inner].value()};
      const bool fills_vectors = grain[outer] * pair.step % lanes == 0 && space.axes[outer].is_static();
      if (outer == inner || !has_axis(axes, outer) || !fills_vectors || !holds_for(pair, indices)) continue;
      fold(pair);
      return true;
    }
  }
  return false;
}

/// A block's rows are too short for the processor's prefetcher, which starts anew on each.
void BlockCopy::prefetch_later_rows(Scope& tile, const Tiling& tiling) const {
  const size_t rows = tiling.order.end()[-2];
  const auto prefetch = [&](BufferId buffer, const Index& index) {
    const bool is_large = at_most(space.buffers[buffer].bytes()) > tile.machine().own_cache_bytes;
    if (!is_large || space.buffers[buffer].is_local || !index.lookups.empty() || index.strides[rows] == 0) return;
    Address ahead = address_of(tile, buffer, index);
    ahead.origin = ahead.origin + position(index.strides[rows] * std::max(tiling.tile[rows], kPrefetchedRows));
    prefetch_tile(tile, ahead);
  };
  for (TermId id = 0; id < terms.size(); ++id) {
    if (terms[id] && space.terms[id].kind == Term::Kind::kLoad) prefetch(space.terms[id].buffer, space.terms[id].index);
  }
  for (const Store& store : space.stores) prefetch(store.buffer, store.index);
}

Tiling BlockCopy::tiles(const Machine& machine) const {
  std::vector<Access> accesses = accesses_of(space, terms, space.stores);
  const Index in_matrix{0, matrix.strides, {}};
  int64_t heaviest = 2;
  for (const Access& access : accesses) heaviest = std::max(heaviest, access.bytes);
  accesses.push_back({&in_matrix, heaviest - 1});  // The tensors lead, because the matrix is in cache.
  Tiling tiling = choose_tiling(space, axes, accesses, machine, kVectorsPerTile * machine.lanes());
  for (const size_t axis : tiling.order) tiling.tile[axis] = std::gcd(tiling.tile[axis], grain[axis]);
  return tiling;
}

void BlockCopy::emit(Scope& scope, const Scope::Body& body) {
  const Machine& machine = scope.machine();
  while (merge_two_axes(machine.lanes())) {
  }
  const Tiling tiling = tiles(machine);
  Scope loops(space, machine);
  loops.keep_terms_inside();
  loops.for_tiles(tiling, tiling.order, block, [&](Scope& tile) {
    if (tiling.order.size() > 1) prefetch_later_rows(tile, tiling);
    body(tile);
  });
  scope.add(loops.finish());
}

}  // namespace gkfuse
