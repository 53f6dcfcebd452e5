#include "schedule/halide/access.h"

#include <algorithm>

#include "schedule/halide/conversion.h"

namespace gkfuse {
namespace {

/// A tile in the order of memory: the axes that count the runs, then those within one.
struct Runs {
  Lanes lanes;
  int length = 1;
  std::vector<Expr> starts;
};

Expr tile_origin(Scope& scope, const Address& address) {
  Expr origin = address.origin;
  for (size_t axis = 0; axis < address.strides.size(); ++axis) {
    if (address.strides[axis] != 0) origin = origin + scope.start(axis) * position(address.strides[axis]);
  }
  return scope.bind(origin);
}

int64_t offset_of(const Address& address, const Lanes& lanes, int lane) {
  int64_t offset = 0;
  for (const LaneAxis& entry : lanes) offset += coordinate(lanes, lane, entry.axis) * address.strides[entry.axis];
  return offset;
}

/// An index from a tensor may be anything, so its product must wrap, which only unsigned ones do.
Expr plus_lookup(const Expr& sum, const Expr& value, int64_t stride) {
  const auto bits = [](const Expr& x) { return bits_as(Halide::UInt(64), x); };
  return bits_as(Halide::Int(64), bits(sum) + bits(value) * bits(splat(position(stride), lane_count(sum))));
}

Runs find_runs(Scope& scope, const Address& address) {
  AxisSet looked_up = 0;
  for (const Address::Lookup& lookup : address.lookups) looked_up |= lookup.axes;
  Runs runs{scope.lanes(address.axes())};
  for (auto end = runs.lanes.end();; --end) {
    const auto next = std::find_if(runs.lanes.begin(), end, [&](const LaneAxis& entry) {
      return address.strides[entry.axis] == runs.length && !has_axis(looked_up, entry.axis);
    });
    if (next == end) break;
    runs.length *= next->count;
    std::rotate(next, next + 1, end);
  }
  const Expr origin = tile_origin(scope, address);
  for (int lane = 0; lane < lane_count(runs.lanes); lane += runs.length) {
    Expr start = origin + position(offset_of(address, runs.lanes, lane));
    for (const Address::Lookup& lookup : address.lookups) {
      start = plus_lookup(start, slice(lookup.value, matching_lane(runs.lanes, lane, scope.lanes(lookup.axes)), 1),
                          lookup.stride);
    }
    runs.starts.push_back(scope.bind(start));
  }
  return runs;
}

Expr read_run(const Address& address, const Expr& start, int length, std::optional<int64_t> size) {
  const auto read = [&](const Expr& positions) { return load(address.buffer, memory_type(address.dtype), positions); };
  if (!size) return read(run_of(start, length));
  const auto clamped = [](const Expr& x, int64_t low, int64_t high) {
    return Halide::max(Halide::min(x, splat(position(high), lane_count(x))), splat(position(low), lane_count(x)));
  };
  Expr one_by_one = read(clamped(run_of(clamped(start, -length, *size), length), 0, *size - 1));
  if (length == 1) return one_by_one;
  return branch(start >= position(0) && start <= position(*size - length), read(run_of(start, length)), one_by_one);
}

}  // namespace

AxisSet Address::axes() const {
  AxisSet set = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) set |= strides[axis] != 0 ? axis_bit(axis) : 0;
  for (const Lookup& lookup : lookups) set |= lookup.axes;
  return set;
}

Expr positions_of(Scope& scope, const Address& address) {
  const Lanes lanes = scope.lanes(address.axes());
  std::vector<Expr> offsets(lane_count(lanes));
  for (int lane = 0; lane < lane_count(lanes); ++lane) offsets[lane] = position(offset_of(address, lanes, lane));
  Expr sum = splat(tile_origin(scope, address), lane_count(lanes)) + concatenate(offsets);
  for (const Address::Lookup& lookup : address.lookups) {
    sum = plus_lookup(sum, rearrange(lookup.value, scope.lanes(lookup.axes), lanes), lookup.stride);
  }
  return sum;
}

Expr read_tile(Scope& scope, const Address& address, std::optional<int64_t> size) {
  const Runs runs = find_runs(scope, address);
  // Whole vectors are converted one by one, and shorter runs together.
  const bool converts_each = runs.length >= kVectorLanes && address.dtype != DType::kBool;
  std::vector<Expr> pieces;
  for (const Expr& start : runs.starts) {
    const Expr piece = read_run(address, start, runs.length, size);
    pieces.push_back(converts_each ? from_memory(address.dtype, piece) : piece);
  }
  const Expr whole = converts_each ? concatenate(pieces) : from_memory(address.dtype, concatenate(pieces));
  return rearrange(scope.bind(whole), runs.lanes, scope.lanes(address.axes()));
}

void write_tile(Scope& scope, const Address& address, const Expr& value) {
  const Runs runs = find_runs(scope, address);
  const Expr ordered = scope.bind(rearrange(scope.bind(value), scope.lanes(address.axes()), runs.lanes));
  const Expr stored = scope.bind(to_memory(address.dtype, ordered));
  for (size_t run = 0; run < runs.starts.size(); ++run) {
    scope.add(store(address.buffer, runs.starts[run], slice(stored, static_cast<int>(run) * runs.length, runs.length)));
  }
}

}  // namespace gkfuse
