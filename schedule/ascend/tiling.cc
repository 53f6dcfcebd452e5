#include "schedule/ascend/tiling.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/errors.h"
#include "schedule/ascend/buffers.h"
#include "schedule/ascend/cost.h"
#include "schedule/ascend/vector_nest.h"

namespace gkfuse::ascend {
namespace {

/// The sizes, in elements, from which the search for a tile halves its way down.
constexpr int64_t kMaxTileRows = 240;
constexpr int64_t kMaxTileColumns = 8192;
constexpr int64_t kMaxCubeTile = 256;
/// L1 has room for four times what L0A and L0B hold.
constexpr int kMostDepthParts = 4;

struct Choices {
  Axis axis;
  Ints sizes;
};

class Search {
 public:
  explicit Search(const StageSizes& stage) : stage_(stage) {}

  /// Sizes that cut the axis evenly: the largest and its halves, and one share for each core.
  Choices sizes_for(const Nest& nest, Axis axis, int64_t largest, int64_t multiple) const {
    const int64_t extent = number_for(nest.extents[axis], stage_.value_or(Bindings()));
    Choices choices{axis, {}};
    const auto add = [&](int64_t tiles) {
      const int64_t even = ceil_div(extent, tiles);
      const int64_t size = round_up(even, even > 8 * multiple && multiple > 1 ? 4 * multiple : multiple);
      const int64_t needed = nest.extents[axis].is_static() ? std::min(extent, size) : size;
      if (needed <= largest && std::ranges::count(choices.sizes, needed) == 0) choices.sizes.push_back(needed);
    };
    for (int64_t wanted = largest; wanted >= multiple; wanted /= 2) add(ceil_div(extent, wanted));
    if (!stage_) add(nest.cores_in(kFewestGroups));
    return choices;
  }

  /// Lets the launch shrink the axis's tiles.
  void share(Nest& nest, Axis axis, int64_t grain) const {
    if (!stage_) nest.shared.push_back({axis, grain});
  }

  void try_sizes(Nest nest, const std::vector<Choices>& choices) {
    const BufferPlanner buffers(nest);
    std::optional<Ints> best_sizes;
    descend(nest, buffers, choices, best_sizes);
    if (!best_sizes) return;
    nest.tile = *best_sizes;
    buffers.place_tiles(nest);
    best_ = std::move(nest);
  }

  bool has_found() const { return best_.has_value(); }
  void note_refusal(const Unsupported& refusal) { refusal_ = refusal.what(); }

  Nest take() {
    if (!best_) throw Unsupported("{}", refusal_);
    return *std::move(best_);
  }

 private:
  void descend(Nest& nest, const BufferPlanner& buffers, std::span<const Choices> choices,
               std::optional<Ints>& best_sizes) {
    if (choices.empty()) {
      if (!buffers.place_tiles(nest)) return;
      const double cycles = typical_cycles(nest, stage_);
      if (cycles >= least_cycles_) return;
      least_cycles_ = cycles;
      best_sizes = nest.tile;
      return;
    }
    for (const int64_t size : choices[0].sizes) {
      nest.tile[choices[0].axis] = size;
      descend(nest, buffers, choices.subspan(1), best_sizes);
    }
  }

  const StageSizes& stage_;
  std::optional<Nest> best_;
  double least_cycles_ = INFINITY;
  std::string refusal_ = "no tile of it fits on the NPU's chip";
};

void try_form(Search& search, const LoopSpace& space, Form form) try {
  const AxisSet reduced = or_refuse(reduced_axes_of(space));
  for (const bool sweeps : {false, true}) {
    if (sweeps ? reduced == 0 : !is_subset(reduced, form.axes()) || !space.count(reduced).is_static()) continue;
    std::optional<Nest> nest = vector_nest(space, form, sweeps);
    if (!nest) return;
    std::vector<Choices> choices;
    const auto add_side = [&](Axis axis, int64_t largest, int64_t multiple) {
      if (axis == kNoAxis) return;
      Choices& side = choices.emplace_back(search.sizes_for(*nest, axis, largest, multiple));
      if (!has_axis(reduced, axis)) return search.share(*nest, axis, multiple);
      if (!sweeps) std::erase_if(side.sizes, [&](int64_t size) { return size != nest->extents[axis]; });
    };
    add_side(form.rows, kMaxTileRows, 1);
    add_side(form.columns, kMaxTileColumns, kFractal);
    search.try_sizes(*std::move(nest), choices);
  }
} catch (const Unsupported& refusal) {  // Another form may leave less to the scalar unit.
  search.note_refusal(refusal);
}

bool is_contiguous_somewhere(const LoopSpace& space, Axis axis) {
  const auto is_contiguous = [&](const Index& index) { return !index.strides.empty() && index.strides[axis] == 1; };
  return std::ranges::any_of(space.stores, is_contiguous, &Store::index) ||
         std::ranges::any_of(space.terms, is_contiguous, &Term::index);
}

}  // namespace

Nest best_vector_nest(const LoopSpace& space, const StageSizes& stage) {
  const auto axes = static_cast<Axis>(space.axes.size());
  Search search(stage);
  for (Axis columns = 0; columns < axes; ++columns) {
    for (Axis rows = kNoAxis; rows < axes && is_contiguous_somewhere(space, columns); ++rows) {
      if (rows != columns) try_form(search, space, {rows, columns});
    }
  }
  // Tiles with no columns copy element by element, so they take any stride that is not negative. One element takes all.
  for (Axis rows = axes - 1; rows >= kNoAxis && !search.has_found(); --rows) try_form(search, space, {rows, kNoAxis});
  return search.take();
}

Nest with_best_cube_tiles(Nest nest, const StageSizes& stage) {
  Search search(stage);
  std::vector<Choices> choices;
  const Form sums = std::ranges::find(nest.tiles, Role::kProduct, &Tile::role)->form;
  for (const Axis axis : {sums.rows, sums.columns}) {
    choices.push_back(search.sizes_for(nest, axis, kMaxCubeTile, kFractal));
    search.share(nest, axis, kFractal);
  }
  choices.emplace_back();
  for (const int parts : {kMostDepthParts, 1}) {
    nest.depth_parts = parts;
    choices.back() = search.sizes_for(nest, nest.depth(), int64_t{parts} * kMaxCubeTile, kFractal);
    std::erase_if(choices.back().sizes, [&](int64_t size) { return parts > 1 && size < int64_t{parts} * kFractal; });
    for (const int slots : {1, 2}) {
      nest.product_slots = slots;
      search.try_sizes(nest, choices);
    }
  }
  return search.take();
}

double typical_cycles(const Nest& nest, const StageSizes& stage) {
  if (stage) return estimated_cycles(nest, {nest, *stage, 1});
  const auto on = [&](int64_t groups) { return estimated_cycles(nest, {nest, {}, nest.cores_in(groups)}); };
  return (on(kMostGroups) + on(kFewestGroups)) / 2;
}

}  // namespace gkfuse::ascend
