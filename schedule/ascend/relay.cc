#include "schedule/ascend/relay.h"

#include <algorithm>
#include <map>

#include "fusion/kernel/subspace.h"
#include "schedule/ascend/boxes.h"
#include "schedule/ascend/cost.h"
#include "schedule/ascend/cube_nest.h"
#include "schedule/ascend/tiling.h"

namespace gkfuse::ascend {
namespace {

constexpr std::array<int64_t, 4> kRooms = {32, 64, 128, 256};
/// Each leg takes one of the flags between cores, of which a kernel may use 11.
constexpr int64_t kMostLegs = 10;

/// Rows are counted by the leading axes of the first product's result. The shortest rows that all stages share win.
std::optional<Stages> find_rows(const std::vector<LoopSpace>& spaces) {
  if (std::ranges::none_of(spaces, has_matmul)) return std::nullopt;
  const LoopSpace& product = *std::ranges::find_if(spaces, has_matmul);
  const Index& result = product.stores[0].index;
  AxisSet leading = result.axes();
  const std::vector<size_t> order = by_stride(leading, result);
  for (auto inner = order.rbegin(); (leading &= ~axis_bit(*inner)) != 0; ++inner) {
    if (std::optional<Stages> way = sharing_rows(spaces, product.count(leading))) return way;
  }
  return std::nullopt;
}

std::string coordinate_for(const Extent& divisor, const Extent& extent, Relay& relay) {
  for (const Relay::Coordinate& known : relay.coordinates) {
    if (known.divisor == divisor && known.extent == extent) return known.symbol;
  }
  const std::string symbol = "@coordinate" + std::to_string(relay.coordinates.size());
  return relay.coordinates.emplace_back(Relay::Coordinate{symbol, divisor, extent}).symbol;
}

LoopSpace for_one_block(const Stage& stage, Relay& relay) {
  LoopSpace space = stage.space;
  Extent divisor = 1;
  for (const size_t axis : stage.row_axes) {
    const bool is_in_block = axis == stage.row_axes[0];
    const Extent extent = std::exchange(space.axes[axis], is_in_block ? Extent::symbol(kRowCount) : 1);
    const Extent in_tensor = Extent::symbol(is_in_block ? kFirstRow : coordinate_for(divisor, extent, relay));
    if (!is_in_block) divisor = divisor * extent;
    const auto place = [&](Index& index, bool is_local) {
      const Extent first = !is_local ? in_tensor : is_in_block ? Extent::symbol(kSlotRow) : 0;
      index.offset = index.offset + index.strides[axis] * first;
    };
    for (Term& term : space.terms) {
      if (term.kind == Term::Kind::kLoad) place(term.index, space.buffers[term.buffer].is_local);
      if (term.kind == Term::Kind::kIndex) place(term.index, /*is_local=*/false);
    }
    for (Store& store : space.stores) place(store.index, space.buffers[store.buffer].is_local);
  }
  return tidied(space);
}

/// The first block goes through all the stages, and each later one adds the time of the busier kind of core.
double cycles_on(const Team& team, int64_t groups) {
  const Relay& relay = *team.relay;
  const int64_t blocks = relay.block_count({}, groups);
  std::array<double, 2> busy{};
  Traffic traffic;
  for (const Nest& nest : team.nests) {
    const Sizing sizing = relay.typical_sizing(nest, groups);
    busy[nest.is_cube ? 0 : 1] += estimated_cycles(nest, sizing);
    traffic.add(nest, sizing, static_cast<double>(nest.cores_in(blocks)));
  }
  const double first = busy[0] + busy[1] + kSignalCycles * static_cast<double>(relay.legs.back());
  return std::max(first + std::ranges::max(busy) * static_cast<double>(ceil_div(blocks, groups) - 1), traffic.cycles());
}

void count_slots(Team& team) {
  Relay& relay = *team.relay;
  const int64_t last = relay.legs.back();
  // With only two legs, nothing else would keep the first from running far ahead.
  relay.frees_slots = last == 1;
  std::map<BufferId, int64_t> first_legs;
  for (size_t i = 0; i < team.nests.size(); ++i) {
    for (const BufferId buffer : buffers_used_by(team.nests[i])) {
      if (!team.nests[i].buffers[buffer].is_local) continue;
      const int64_t distance = relay.legs[i] - first_legs.try_emplace(buffer, relay.legs[i]).first->second;
      relay.slots = std::max(relay.slots, round_up(distance, 2));
      relay.frees_slots = relay.frees_slots || (distance == last && last % 2 == 1);
    }
  }
}

/// The scalar unit has a cache that does not see what the other pipes store.
bool could_read_stale_data(const Team& team) {
  std::set<BufferId> written;
  for (const Nest& nest : team.nests) {
    if (std::ranges::any_of(buffers_read_by_scalar_unit(nest),
                            [&](BufferId buffer) { return written.contains(buffer); }))
      return true;
    written.merge(buffers_written_by(nest));
  }
  return false;
}

/// Empty if the stages cannot run as a relay.
std::optional<Team> with_room(const Stages& way, int64_t room) {
  Team team{.relay = Relay{way.groups, way.rows_in_group, room}};
  Relay& relay = *team.relay;
  for (const Stage& stage : way.stages) {
    const bool is_cube = has_matmul(stage.space);
    const int64_t rows = relay.block_rows({}, kFewestGroups);
    const StageSizes sizes = Bindings{{kRowCount, is_cube ? rows : ceil_div(rows, kVectorCoresInGroup)}};
    const LoopSpace block = for_one_block(stage, relay);
    if (is_cube && !(has_matmul(block) && fits_cube(block))) return std::nullopt;
    const int64_t leg = team.nests.empty() ? 0 : relay.legs.back() + (team.nests.back().is_cube != is_cube ? 1 : 0);
    for (const LoopSpace& box : boxes_of(block)) {
      team.nests.push_back(is_cube ? with_best_cube_tiles(cube_nest(box), sizes) : best_vector_nest(box, sizes));
      relay.legs.push_back(leg);
    }
  }
  if (could_read_stale_data(team)) return std::nullopt;
  count_slots(team);
  for (Nest& nest : team.nests) {
    for (Buffer& buffer : nest.buffers) {
      if (!buffer.is_local) continue;
      const std::optional<Extent> row_length = buffer.size.divided_by(relay.runs * relay.rows_in_run);
      ensure(row_length.has_value(), "a local buffer has a part for each row");
      buffer.size = *row_length * (kMostGroups * relay.slots * room);
    }
  }
  team.cycles += (cycles_on(team, kMostGroups) + cycles_on(team, kFewestGroups)) / 2;
  return team;
}

}  // namespace

int64_t Relay::block_rows(const Bindings& symbols, int64_t groups) const {
  const int64_t rows = number_for(rows_in_run, symbols);
  return std::min(rows, shared_tile(rows, room, kFractal, number_for(runs, symbols), groups));
}

int64_t Relay::block_count(const Bindings& symbols, int64_t groups) const {
  return number_for(runs, symbols) * ceil_div(number_for(rows_in_run, symbols), block_rows(symbols, groups));
}

Bindings Relay::for_block(Bindings symbols, int64_t groups, int64_t group, int64_t turn,
                          std::optional<int> half) const {
  const int64_t rows = block_rows(symbols, groups);
  const int64_t length = number_for(rows_in_run, symbols);
  const int64_t block = group + turn * groups;
  const int64_t run = block / ceil_div(length, rows);
  const int64_t first = block % ceil_div(length, rows) * rows;
  const int64_t count = std::min(rows, length - first);
  const int64_t share = half ? ceil_div(rows, kVectorCoresInGroup) : count;
  const int64_t skipped = half.value_or(0) * share;
  for (const auto& [symbol, divisor, extent] : coordinates)
    symbols[symbol] = run / number_for(divisor, symbols) % number_for(extent, symbols);
  symbols[kFirstRow] = first + skipped;
  symbols[kSlotRow] = (group * slots + turn % slots) * room + skipped;
  symbols[kRowCount] = std::clamp<int64_t>(count - skipped, 0, share);
  return symbols;
}

Sizing Relay::typical_sizing(const Nest& nest, int64_t groups) const {
  return {nest, for_block({}, groups, 0, 0, nest.is_cube ? std::nullopt : std::optional(0)), 1};
}

std::optional<Team> plan_relay(const std::vector<LoopSpace>& spaces) {
  const std::optional<Stages> way = find_rows(spaces);
  if (!way) return std::nullopt;
  std::optional<Team> best;
  for (const int64_t room : kRooms) {
    std::optional<Team> team = with_room(*way, room);
    if (!team || team->relay->legs.back() == 0 || team->relay->legs.back() >= kMostLegs) return std::nullopt;
    if (!best || team->cycles < best->cycles) best = std::move(team);
    if ((room - way->rows_in_group).is_never_negative()) break;
  }
  return best;
}

}  // namespace gkfuse::ascend
