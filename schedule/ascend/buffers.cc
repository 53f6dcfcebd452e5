#include "schedule/ascend/buffers.h"

#include <algorithm>
#include <numeric>

namespace gkfuse::ascend {
namespace {

/// While one pipe fills a tile, another drains its twin.
bool is_handed_over(Role role) { return role >= Role::kLoaded; }

bool are_alike(const Tile& a, const Tile& b) {
  return a.form == b.form && a.fills_blocks == b.fills_blocks && a.has_whole_fractals == b.has_whole_fractals &&
         byte_size(a.dtype) == byte_size(b.dtype) && (a.dtype == DType::kBool) == (b.dtype == DType::kBool);
}

void set_size(Tile& tile, const Ints& sizes) {
  const int64_t width = count_along(tile.form.columns, sizes);
  const int64_t columns = tile.dtype == DType::kBool ? ceil_div(width, 8) : width;
  const int64_t grain = tile.has_whole_fractals ? kFractal
                        : tile.fills_blocks     ? kBlockBytes / byte_size(tile.dtype)
                                                : 1;
  tile.height = round_up(count_along(tile.form.rows, sizes), grain);
  // TTRANS falls back to scalar code for a result whose rows are not whole fractals.
  const bool is_wide = tile.has_whole_fractals || tile.form.columns != kNoAxis;
  tile.pitch = round_up(columns, std::max(kBlockBytes / byte_size(tile.dtype), is_wide ? kFractal : 1));
}

}  // namespace

BufferPlanner::BufferPlanner(const Nest& nest) : hosts_(nest.tiles.size()) {
  std::iota(hosts_.begin(), hosts_.end(), 0);
  std::vector<TileId> vacant;
  std::vector<size_t> uses_left(nest.tiles.size());
  for (size_t number = 0; number <= nest.steps.size(); ++number) {
    const Step& step = nest.step(number);
    std::vector<TileId>& handed_over = handed_over_.emplace_back();
    for (const Instruction& instruction : step) {
      for (const TileId id : instruction.tiles()) ++uses_left[id];
    }
    for (const Instruction& instruction : step) {
      for (const std::optional<TileId> id : {instruction.result, instruction.scratch}) {
        if (id && is_handed_over(nest.tiles[*id].role)) handed_over.push_back(*id);
        if (!id || nest.tiles[*id].role != Role::kLocal) continue;
        const auto host =
            std::ranges::find_if(vacant, [&](TileId other) { return are_alike(nest.tiles[*id], nest.tiles[other]); });
        if (host == vacant.end()) continue;
        hosts_[*id] = *host;
        vacant.erase(host);
      }
      for (const TileId id : instruction.tiles()) {
        if (--uses_left[id] == 0 && nest.tiles[id].role == Role::kLocal) vacant.push_back(hosts_[id]);
      }
    }
  }
}

bool BufferPlanner::place_tiles(Nest& nest) const {
  Ints sizes = nest.tile;
  Ints staged_sizes = nest.tile;
  if (nest.is_cube) {
    sizes[nest.depth()] = nest.depth_in_l0();
    staged_sizes[nest.depth()] = round_up(nest.tile[nest.depth()], nest.depth_in_l0());
  }
  for (Tile& tile : nest.tiles) {
    set_size(tile, tile.role == Role::kStaged ? staged_sizes : sizes);
    if (tile.memory() == Memory::kUb && tile.height > kMaxRepeats) return false;
  }
  std::array<int64_t, kMemoryCount> used{};
  // All steps take turns in the same two slots of each role.
  for (const Role role : {Role::kLoaded, Role::kEvaluated, Role::kStored, Role::kStaged, Role::kBias, Role::kLeft,
                          Role::kRight, Role::kProduct}) {
    int64_t& start = used[static_cast<size_t>(Tile{.role = role}.memory())];
    int64_t slot_bytes = 0;
    for (const std::vector<TileId>& tiles : handed_over_) {
      int64_t end = start;
      for (const TileId id : tiles) {
        Tile& tile = nest.tiles[id];
        if (tile.role == role) tile.address = std::exchange(end, end + tile.bytes());
      }
      slot_bytes = std::max(slot_bytes, end - start);
    }
    const int slots = role == Role::kProduct ? nest.product_slots : 2;
    for (Tile& tile : nest.tiles) tile.slot_bytes = tile.role == role ? (slots - 1) * slot_bytes : tile.slot_bytes;
    start += slots * slot_bytes;
  }
  for (TileId id = 0; id < nest.tiles.size(); ++id) {
    Tile& tile = nest.tiles[id];
    int64_t& end = used[static_cast<size_t>(tile.memory())];
    if (!is_handed_over(tile.role) && hosts_[id] == id) tile.address = std::exchange(end, end + tile.bytes());
  }
  for (TileId id = 0; id < nest.tiles.size(); ++id) nest.tiles[id].address = nest.tiles[hosts_[id]].address;
  for (size_t memory = 0; memory < kMemoryCount; ++memory) {
    if (used[memory] > facts_of(static_cast<Memory>(memory)).bytes) return false;
  }
  return true;
}

}  // namespace gkfuse::ascend
