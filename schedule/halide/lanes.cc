#include "schedule/halide/lanes.h"

#include <algorithm>
#include <numeric>

namespace gkfuse {
namespace {

/// Where a lane of the low or the high row of a pair comes from, among the `side` lanes of each, in one round of a
/// transpose. The first two rounds interleave within each four lanes, and the rest swap whole blocks.
int source_lane(int side, int partner, bool is_high, int lane) {
  if (partner >= 4) return (lane & ~partner) + (is_high ? partner : 0) + ((lane & partner) != 0 ? side : 0);
  const int within = partner == 1 ? lane % 4 / 2 : lane % 2;
  return lane / 4 * 4 + within + (is_high ? 2 : 0) + ((lane & partner) != 0 ? side : 0);
}

/// In shuffles that x86 has instructions for. LLVM needs twice as many if it is given the whole permutation.
std::vector<Expr> transpose_square(std::vector<Expr> rows) {
  const int side = static_cast<int>(rows.size());
  for (int partner = 1; partner < side; partner *= 2) {
    const std::vector<Expr> before = rows;
    for (int row = 0; row < side; ++row) {
      std::vector<int> picks(side);
      for (int lane = 0; lane < side; ++lane) picks[lane] = source_lane(side, partner, (row & partner) != 0, lane);
      rows[row] = shuffle({before[row & ~partner], before[row | partner]}, picks);
    }
  }
  for (int row = 0; row < side; row += 4) std::swap(rows[row + 1], rows[row + 2]);
  return rows;
}

Expr transpose_by_squares(const Expr& x, int height, int width) {
  const int side = std::min(height, width);
  const int squares_down = height / side;
  std::vector<Expr> parts(height * width / side);
  for (int top = 0; top < height; top += side) {
    for (int left = 0; left < width; left += side) {
      std::vector<Expr> rows(side);
      for (int row = 0; row < side; ++row) rows[row] = slice(x, (top + row) * width + left, side);
      rows = transpose_square(rows);
      for (int row = 0; row < side; ++row) parts[(left + row) * squares_down + top / side] = rows[row];
    }
  }
  return hl::common_subexpression_elimination(concatenate(parts));
}

/// The lanes whose coordinate on one axis is in [first, first + count).
Expr take(const Expr& x, const Lanes& lanes, size_t axis, int first, int count) {
  std::vector<int> picks;
  for (int lane = 0; lane < lane_count(lanes); ++lane) {
    const int at = coordinate(lanes, lane, axis);
    if (at >= first && at < first + count) picks.push_back(lane);
  }
  return shuffle({x}, picks);
}

/// `x`, or a part that it was concatenated from, if `picks` is just that; else undefined.
Expr whole_part(const Expr& x, const std::vector<int>& picks) {
  if (std::ranges::adjacent_find(picks, [](int a, int b) { return b != a + 1; }) != picks.end()) return {};
  if (std::ssize(picks) == lane_count(x)) return x;
  int first = 0;
  for (const Expr& part : parts_of(x)) {
    if (first == picks[0] && lane_count(part) == std::ssize(picks)) return part;
    first += lane_count(part);
  }
  return {};
}

}  // namespace

std::vector<Expr> parts_of(const Expr& x) {
  const auto* joined = x.as<hl::Shuffle>();
  return joined != nullptr && joined->is_concat() ? joined->vectors : std::vector{x};
}

int lane_count(const Lanes& lanes) {
  int count = 1;
  for (const LaneAxis& entry : lanes) count *= entry.count;
  return count;
}

int coordinate(const Lanes& lanes, int lane, size_t axis) {
  for (auto entry = lanes.rbegin(); entry != lanes.rend(); lane /= entry++->count) {
    if (entry->axis == axis) return lane % entry->count;
  }
  return 0;
}

int matching_lane(const Lanes& of, int lane, const Lanes& in) {
  int match = 0;
  for (const LaneAxis& entry : in) match = match * entry.count + coordinate(of, lane, entry.axis);
  return match;
}

Expr shuffle(const std::vector<Expr>& vectors, const std::vector<int>& picks) {
  const Expr& first = vectors[0];
  if (vectors.size() == 1) {
    const auto* uniform = first.as<hl::Broadcast>();
    if (uniform != nullptr || lane_count(first) == 1)
      return splat(uniform != nullptr ? uniform->value : first, static_cast<int>(picks.size()));
    if (Expr part = whole_part(first, picks); part.defined()) return part;
  }
  if (!first.type().is_bool()) return hl::Shuffle::make(vectors, picks);
  // x86 keeps a mask as a vector of words, and LLVM shuffles single bits badly.
  std::vector<Expr> words;
  words.reserve(vectors.size());
  for (const Expr& mask : vectors) words.push_back(converted(Halide::Int(32), mask));
  return hl::Shuffle::make(words, picks) != 0;
}

Expr slice(const Expr& x, int first, int count) {
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return shuffle({x}, picks);
}

Expr concatenate(const std::vector<Expr>& vectors) {
  std::vector<Expr> parts;
  for (const Expr& vector : vectors) std::ranges::copy(parts_of(vector), std::back_inserter(parts));
  return hl::Shuffle::make_concat(parts);
}

bool has_squares(const Lanes& lanes) {
  if (lanes.size() != 2) return false;
  const auto [side, length] = std::minmax(lanes[0].count, lanes[1].count);
  return (side == 8 || side == 16) && length % side == 0;
}

Expr rearrange(const Expr& x, const Lanes& from, const Lanes& to) {
  if (has_squares(from) && to == Lanes{from[1], from[0]}) return transpose_by_squares(x, from[0].count, from[1].count);
  std::vector<int> picks(lane_count(to));
  for (int lane = 0; lane < lane_count(to); ++lane) picks[lane] = matching_lane(to, lane, from);
  return shuffle({x}, picks);
}

Expr pad_tile(const Expr& x, const Lanes& from, const Lanes& to, const Expr& filler) {
  if (lane_count(from) == lane_count(to)) return x;
  std::vector<int> picks(lane_count(to), lane_count(from));
  for (int lane = 0; lane < lane_count(from); ++lane) picks[matching_lane(from, lane, to)] = lane;
  return shuffle({x, splat(filler, lane_count(from))}, picks);
}

Expr fold(Expr x, Lanes lanes, AxisSet axes, const std::function<Expr(const Expr&, const Expr&)>& combine) {
  for (LaneAxis& entry : lanes) {
    if (!has_axis(axes, entry.axis)) continue;
    std::vector<Expr> odd_ones;
    for (; entry.count > 1; entry.count /= 2) {
      const int half = entry.count / 2;
      if (entry.count % 2 != 0) odd_ones.push_back(take(x, lanes, entry.axis, entry.count - 1, 1));
      x = combine(take(x, lanes, entry.axis, 0, half), take(x, lanes, entry.axis, half, half));
    }
    for (const Expr& odd : odd_ones) x = combine(x, odd);
  }
  return x;
}

}  // namespace gkfuse
