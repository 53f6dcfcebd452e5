#include "schedule/cpu/tiling.h"

#include <algorithm>
#include <numeric>

namespace gkfuse {
namespace {

/// A tile of more than this many vectors spills most of its registers.
constexpr int64_t kMaxTileVectors = 16;
/// An access with under this share of the heaviest one's bytes may as well be gathered.
constexpr int64_t kMinorShare = 8;

/// The axes from the largest stride to the smallest. Those that the index does not use come first.
std::vector<size_t> memory_order(const Index& index, AxisSet axes) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < index.strides.size(); ++axis) {
    if (has_axis(axes, axis)) order.push_back(axis);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) {
    return index.strides[axis] == 0 ? INT64_MAX : std::abs(index.strides[axis].estimate());
  });
  return order;
}

/// The stride at which vectors are read: 1, or 2 for short windows that overlap and step by 2.
int64_t run_stride(const LoopSpace& space, const Index& index, const std::vector<size_t>& axes, int64_t vector) {
  const auto length_at = [&](int64_t stride) {
    const auto found = std::ranges::find_if(axes, [&](size_t axis) { return index.strides[axis] == stride; });
    return found != axes.end() && space.axes[*found].is_static() ? space.axes[*found].value() : 0;
  };
  return length_at(1) > 2 && length_at(1) < vector && length_at(2) >= 2 * vector ? 2 : 1;
}

/// Takes short axes whole, from the innermost out, and then enough of the next to fill whole vectors.
void widen(Tiling& tiling, const LoopSpace& space, const std::vector<size_t>& order, int64_t vector, int64_t wanted) {
  int64_t lanes = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const int64_t extent = at_most(space.axes[*axis]);
    const bool is_short = lanes * extent < wanted;
    int64_t count = vector / std::gcd(lanes, vector);
    while (lanes * count * 2 <= wanted) count *= 2;
    if (lanes * count > 2 * wanted + vector) count = std::max<int64_t>(wanted / lanes, 1);
    const int64_t room = kMaxTileVectors * vector / tiling.lanes(~axis_bit(*axis));
    tiling.tile[*axis] = std::max(tiling.tile[*axis], std::min({is_short ? extent : count, extent, room}));
    lanes *= extent;
    if (!is_short) return;
  }
}

}  // namespace

std::vector<size_t> only(AxisSet axes, std::vector<size_t> order) {
  std::erase_if(order, [&](size_t axis) { return !has_axis(axes, axis); });
  return order;
}

int64_t points_in(const Ints& sizes, AxisSet axes) {
  int64_t points = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) points *= has_axis(axes, axis) ? sizes[axis] : 1;
  return points;
}

int64_t Tiling::lanes(AxisSet axes) const {
  int64_t count = 1;
  for (const size_t axis : order) count *= has_axis(axes, axis) ? tile[axis] : 1;
  return count;
}

std::vector<Access> accesses_of(const LoopSpace& space, const std::vector<bool>& terms,
                                const std::vector<Store>& stores) {
  std::vector<Access> accesses;
  const auto add = [&](BufferId id, const Index& index, AxisSet axes) {
    const Buffer& buffer = space.buffers[id];
    accesses.push_back({&index, std::min(space.points(axes), buffer.size.estimate()) * byte_size(buffer.dtype)});
  };
  for (const Store& store : stores)
    add(store.buffer, store.index, store.accumulates ? space.all_axes() : store.index.axes());
  for (size_t id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (terms[id] && term.kind == Term::Kind::kLoad) add(term.buffer, term.index, term.axes);
  }
  return accesses;
}

Tiling choose_tiling(const LoopSpace& space, AxisSet axes, const std::vector<Access>& accesses, const Machine& machine,
                     int points) {
  const int vector = machine.lanes();
  Tiling tiling{memory_order(Index::zero(space.axes.size()), axes), Ints(space.axes.size(), 1)};
  Ints contiguous_bytes(space.axes.size());
  const auto fills_vectors = [&](const Access& access, size_t axis) {
    return access.index->strides[axis] == run_stride(space, *access.index, tiling.order, vector);
  };
  for (const Access& access : accesses) {
    for (const size_t axis : tiling.order) contiguous_bytes[axis] += fills_vectors(access, axis) ? access.bytes : 0;
  }
  // The order of the heaviest access along the heaviest axis that the tile still lacks.
  const auto leading_order = [&](int64_t least_bytes) {
    const Access* leader = nullptr;
    std::pair<int64_t, int64_t> best = {least_bytes, 0};
    for (const Access& access : accesses) {
      for (const size_t axis : tiling.order) {
        const std::pair weight = {contiguous_bytes[axis], access.bytes};
        if (fills_vectors(access, axis) && tiling.tile[axis] == 1 && weight > best)
          std::tie(leader, best) = std::pair(&access, weight);
      }
    }
    if (leader == nullptr) return std::vector<size_t>{};
    std::vector<size_t> order = memory_order(*leader->index, axes);
    std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return !fills_vectors(*leader, axis); });
    return order;
  };

  if (std::vector<size_t> order = leading_order(0); !order.empty()) tiling.order = std::move(order);
  widen(tiling, space, tiling.order, vector, points);
  if (tiling.order.empty()) return tiling;
  const std::vector<size_t> crossing = leading_order(contiguous_bytes[tiling.order.back()] / kMinorShare);
  if (crossing.empty()) return tiling;

  std::ranges::fill(tiling.tile, 1);
  widen(tiling, space, tiling.order, vector, vector);
  widen(tiling, space, crossing, vector, vector);
  // The tile's axes run innermost, so that both tensors use up a cache line soon after they touch it.
  std::stable_partition(tiling.order.begin(), tiling.order.end(), [&](size_t axis) { return tiling.tile[axis] == 1; });
  for (const size_t axis : tiling.order) tiling.transposed |= tiling.tile[axis] > 1 ? axis_bit(axis) : 0;
  return tiling;
}

int64_t even_block(int64_t extent, int64_t wanted, int64_t tile) {
  const int64_t blocks = ceil_div(extent, std::max(wanted, tile));
  return std::min(extent, round_up(ceil_div(extent, blocks), tile));
}

}  // namespace gkfuse
