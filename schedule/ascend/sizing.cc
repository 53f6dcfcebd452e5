#include "schedule/ascend/sizing.h"

#include <algorithm>

namespace gkfuse::ascend {

int64_t shared_tile(int64_t extent, int64_t room, int64_t grain, int64_t others, int64_t cores) {
  if (extent < 1 || others < 1) return room;
  const int64_t rounds = ceil_div(ceil_div(extent, room) * others, cores);
  return std::min(room, round_up(ceil_div(extent, rounds * cores / others), grain));
}

int64_t number_for(const Extent& extent, const Bindings& symbols) {
  return extent.is_static() ? extent.value() : extent.substitute(symbols).estimate();
}

bool is_never_below_zero(const Extent& extent) {
  if (extent.is_static()) return extent.value() >= 0;
  std::vector<std::string> names;
  extent.collect_symbols(names);
  Bindings from_one;
  for (const std::string& name : names) from_one[name] = Extent::symbol(name) + 1;
  return extent.substitute(from_one).is_never_negative();
}

Sizing::Sizing(const Nest& nest, Bindings symbols, int64_t cores)
    : symbols(std::move(symbols)), cores(cores), tile(nest.tile) {
  for (const Extent& extent : nest.extents) extents.push_back(number(extent));
  for (const auto [axis, grain] : nest.shared)
    tile[axis] = shared_tile(extents[axis], tile[axis], grain, tile_count(~nest.swept & ~axis_bit(axis)), cores);
  tasks = tile_count(~nest.swept);
}

int64_t Sizing::position(const Index& index, const Ints& point) const {
  int64_t sum = number(index.offset);
  for (size_t axis = 0; axis < point.size(); ++axis) sum += number(index.strides[axis]) * point[axis];
  return sum;
}

int64_t Sizing::points(AxisSet axes) const {
  int64_t count = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis) count *= has_axis(axes, axis) ? extents[axis] : 1;
  return count;
}

int64_t Sizing::tile_count(AxisSet axes) const {
  int64_t count = 1;
  for (size_t axis = 0; axis < extents.size(); ++axis)
    count *= has_axis(axes, axis) ? ceil_div(extents[axis], tile[axis]) : 1;
  return count;
}

}  // namespace gkfuse::ascend
