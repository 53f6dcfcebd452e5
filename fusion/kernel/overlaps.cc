#include "fusion/kernel/overlaps.h"

#include <algorithm>

namespace gkfuse {
namespace {

std::optional<Overlap> window_along(const LoopSpace& space, const std::vector<const Index*>& indices, size_t coarse,
                                    size_t fine) {
  const auto moving = std::ranges::find_if(indices, [&](const Index* index) { return index->strides[fine] != 0; });
  if (moving == indices.end()) return std::nullopt;
  const std::optional<Extent> step = (*moving)->strides[coarse].divided_by((*moving)->strides[fine]);
  if (!step || !step->is_static() || step->value() < 1) return std::nullopt;
  if (space.axes[fine].is_static() && step->value() >= space.axes[fine].value()) return std::nullopt;
  const Overlap window{coarse, fine, step->value()};
  return holds_for(window, indices) ? std::optional(window) : std::nullopt;
}

}  // namespace

std::vector<const Index*> indices_of(const LoopSpace& space, const std::vector<bool>& terms) {
  std::vector<const Index*> indices;
  for (TermId id = 0; id < terms.size(); ++id) {
    if (terms[id] && !space.terms[id].index.strides.empty()) indices.push_back(&space.terms[id].index);
  }
  return indices;
}

bool holds_for(const Overlap& overlap, const std::vector<const Index*>& indices) {
  return std::ranges::all_of(indices, [&](const Index* index) {
    return index->strides[overlap.coarse] == index->strides[overlap.fine] * overlap.step;
  });
}

std::vector<Overlap> find_windows(const LoopSpace& space, TermId term, AxisSet places, AxisSet taps) {
  const std::vector<const Index*> indices = indices_of(space, space.needed_by({term}));
  std::vector<Overlap> windows;
  for (size_t place = 0; place < space.axes.size(); ++place) {
    for (size_t tap = 0; tap < space.axes.size() && has_axis(places, place); ++tap) {
      if (!has_axis(taps, tap)) continue;
      // A stride makes the places coarse, and a dilation the taps.
      std::optional<Overlap> window = window_along(space, indices, place, tap);
      if (!window) window = window_along(space, indices, tap, place);
      if (!window) continue;
      windows.push_back(*window);
      taps &= ~axis_bit(tap);
      break;
    }
  }
  return windows;
}

void fold_overlap(LoopSpace& space, const Overlap& overlap) {
  const Extent coarse = std::exchange(space.axes[overlap.coarse], 1);
  space.axes[overlap.fine] = (coarse - 1) * overlap.step + space.axes[overlap.fine];
  for_each_index(space, [&](Index& index) { index.strides[overlap.coarse] = 0; });
  for (Term& term : space.terms) term.axes &= ~axis_bit(overlap.coarse);
}

}  // namespace gkfuse
