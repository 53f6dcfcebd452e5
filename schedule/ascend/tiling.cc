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

struct Choices {
  Axis axis;
  Ints sizes;
};

/// Sizes that cut the axis evenly: the largest and its halves, and one share for each core.
Choices sizes_for(const Nest& nest, Axis axis, int64_t largest, int64_t multiple) {
  const int64_t extent = nest.extents[axis];
  Choices choices{axis, {}};
  const auto add = [&](int64_t tiles) {
    const int64_t even = ceil_div(extent, tiles);
    const int64_t size =
        std::min(extent, round_up(even, even > 8 * multiple && multiple > 1 ? 4 * multiple : multiple));
    if (size <= largest && std::ranges::count(choices.sizes, size) == 0) choices.sizes.push_back(size);
  };
  for (int64_t wanted = largest; wanted >= multiple; wanted /= 2) add(ceil_div(extent, wanted));
  add(nest.cores());
  return choices;
}

class Search {
 public:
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

  Nest take() {
    if (!best_) throw Unsupported("no tile of it fits on the NPU's chip");
    return *std::move(best_);
  }

 private:
  void descend(Nest& nest, const BufferPlanner& buffers, std::span<const Choices> choices,
               std::optional<Ints>& best_sizes) {
    if (choices.empty()) {
      if (!buffers.place_tiles(nest)) return;
      const double cycles = estimated_cycles(nest);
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

  std::optional<Nest> best_;
  double least_cycles_ = INFINITY;
};

void try_form(Search& search, const LoopSpace& space, AxisSet reduced, Form form) {
  AxisSet sides = 0;
  for (const Axis axis : {form.rows, form.columns}) sides |= axis == kNoAxis ? 0 : axis_bit(axis);
  for (const bool sweeps : {false, true}) {
    if (sweeps ? reduced == 0 : !is_subset(reduced, sides)) continue;
    std::optional<Nest> nest = vector_nest(space, form, sweeps);
    if (!nest) return;
    std::vector<Choices> choices;
    if (form.rows != kNoAxis) choices.push_back(sizes_for(*nest, form.rows, kMaxTileRows, 1));
    if (form.columns != kNoAxis) choices.push_back(sizes_for(*nest, form.columns, kMaxTileColumns, kFractal));
    for (Choices& side : choices) {
      if (sweeps || !has_axis(reduced, side.axis)) continue;
      std::erase_if(side.sizes, [&](int64_t size) { return size != nest->extents[side.axis]; });
    }
    search.try_sizes(*std::move(nest), choices);
  }
}

bool is_contiguous_somewhere(const LoopSpace& space, Axis axis) {
  const auto is_contiguous = [&](const Index& index) { return !index.strides.empty() && index.strides[axis] == 1; };
  return std::ranges::any_of(space.stores, is_contiguous, &Store::index) ||
         std::ranges::any_of(space.terms, is_contiguous, &Term::index);
}

}  // namespace

Nest best_vector_nest(const LoopSpace& space, AxisSet reduced) {
  const auto axes = static_cast<Axis>(space.axes.size());
  Search search;
  for (Axis columns = 0; columns < axes; ++columns) {
    for (Axis rows = kNoAxis; rows < axes && is_contiguous_somewhere(space, columns); ++rows) {
      if (rows != columns) try_form(search, space, reduced, {rows, columns});
    }
  }
  // Tiles with no columns copy element by element, so they take any stride that is not negative. One element takes all.
  for (Axis rows = axes - 1; rows >= kNoAxis && !search.has_found(); --rows)
    try_form(search, space, reduced, {rows, kNoAxis});
  return search.take();
}

Nest with_best_cube_tiles(Nest nest) {
  std::vector<Choices> choices;
  for (const Axis axis : std::span(nest.order).last(3))
    choices.push_back(sizes_for(nest, axis, kMaxCubeTile, kFractal));
  Search search;
  search.try_sizes(std::move(nest), choices);
  return search.take();
}

}  // namespace gkfuse::ascend
