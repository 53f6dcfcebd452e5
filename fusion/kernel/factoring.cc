#include "fusion/kernel/factoring.h"

#include <algorithm>

namespace gkfuse {

Frame Factoring::fresh(const Extent& extent) {
  if (extent == 1) return {};
  factors_.push_back({extent, {}});
  return {static_cast<FactorId>(factors_.size() - 1)};
}

bool Factoring::tie(const Frame& a, const Frame& b, const Frame& witness) {
  if (a == b) return true;
  Frame changed;
  if (match(a, b, changed) && (changed.empty() || !(has_repeats(leaves(a)) || has_repeats(leaves(witness)))))
    return true;
  for (const FactorId factor : changed) factors_[factor].parts.clear();
  return false;
}

/// Works inwards from the fastest factors, which are at the back.
bool Factoring::match(Frame a, Frame b, Frame& changed) {
  const auto expose_leaf = [&](Frame& frame) {
    while (!factors_[frame.back()].parts.empty()) {
      const Frame& parts = factors_[frame.back()].parts;
      frame.pop_back();
      frame.insert(frame.end(), parts.begin(), parts.end());
    }
    return frame.back();
  };
  while (!a.empty() && !b.empty()) {
    const FactorId x = expose_leaf(a);
    const FactorId y = expose_leaf(b);
    if (x == y) {
      a.pop_back();
      b.pop_back();
      continue;
    }
    // Of two equal factors the younger points to the older, which keeps chains short.
    const bool x_is_larger = extent(x) == extent(y) ? x > y : extent(x).divided_by(extent(y)).has_value();
    const auto [larger, smaller] = x_is_larger ? std::pair(x, y) : std::pair(y, x);
    const std::optional<Extent> rest = extent(larger).divided_by(extent(smaller));
    if (!rest) return false;
    Frame parts = fresh(*rest);
    parts.push_back(smaller);
    factors_[larger].parts = std::move(parts);
    changed.push_back(larger);
  }
  return a.empty() && b.empty();
}

Frame Factoring::leaves(const Frame& frame) const {
  Frame out;
  for (const FactorId factor : frame) append_leaves(factor, out);
  return out;
}

void Factoring::append_leaves(FactorId factor, Frame& out) const {
  if (factors_[factor].parts.empty()) out.push_back(factor);
  for (const FactorId part : factors_[factor].parts) append_leaves(part, out);
}

bool Factoring::has_repeats(Frame frame) {
  std::ranges::sort(frame);
  return std::ranges::adjacent_find(frame) != frame.end();
}

}  // namespace gkfuse
