#include "schedule/halide/access.h"

#include <algorithm>
#include <numeric>

#include "ir/memory.h"
#include "schedule/halide/arithmetic.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/intrinsics.h"

namespace gkfuse {
namespace {

/// A tile in the order of memory: the axes that count the runs, then those within one.
struct Runs {
  Lanes lanes;
  int length = 1;
  std::vector<Expr> starts;
  /// By run; undefined for a whole one.
  std::vector<Expr> masks;
};

Expr tile_origin(Scope& scope, const Address& address) {
  Expr origin = address.origin;
  for (size_t axis = 0; axis < address.strides.size(); ++axis) {
    if (address.strides[axis] != 0) origin = origin + scope.start(axis) * position(address.strides[axis]);
  }
  return scope.bind(origin);
}

Extent offset_of(const Address& address, const Lanes& lanes, int lane) {
  Extent offset = 0;
  for (const LaneAxis& entry : lanes)
    offset = offset + coordinate(lanes, lane, entry.axis) * address.strides[entry.axis];
  return offset;
}

/// An index from a tensor may be anything, so sums and products with it must wrap, which only unsigned ones do.
Expr plus_wrapping(const Expr& sum, const Expr& value, const Extent& stride) {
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
      start = plus_wrapping(start, slice(lookup.value, matching_lane(runs.lanes, lane, scope.lanes(lookup.axes)), 1),
                            lookup.stride);
    }
    runs.starts.push_back(scope.bind(start));
    runs.masks.push_back(scope.mask(runs.lanes, lane, runs.length));
  }
  return runs;
}

/// Halide cuts a masked access into registers, and aborts if the last has one lane. So an odd run gets an idle one.
bool needs_idle_lane(const Expr& mask) { return mask.defined() && lane_count(mask) > 1 && lane_count(mask) % 2 == 1; }

Expr load_run(const Address& address, const Expr& start, int length, const Expr& mask) {
  if (!needs_idle_lane(mask)) return load(address.buffer, memory_type(address.dtype), run_of(start, length), mask);
  return slice(load_run(address, start, length + 1, concatenate({mask, hl::const_false()})), 0, length);
}

Stmt store_run(const Address& address, const Expr& start, const Expr& value, const Expr& mask) {
  if (!needs_idle_lane(mask)) return store(address.buffer, start, value, mask);
  return store_run(address, start, concatenate({value, hl::make_zero(value.type().element_of())}),
                   concatenate({mask, hl::const_false()}));
}

/// A run that may leave the buffer is read in whole registers, since LLVM takes a ragged one apart where branches meet.
Expr read_stray_run(Scope& scope, const Address& address, const Expr& start, int length, const Extent& size) {
  const Halide::Type type = memory_type(address.dtype);
  if (length == 1) return load(address.buffer, type, Halide::clamp(start, position(0), position(size - 1)));
  const int width = std::min<int>(std::bit_ceil<unsigned>(length), scope.machine().lanes());
  const int64_t reach = round_up(length, width);
  const Expr is_inside = scope.bind(start >= position(0) && start <= position(size - reach));
  std::vector<Expr> registers;
  for (int done = 0; done < length; done += width) {
    const Expr near = run_of(Halide::clamp(start, position(-reach), position(size)) + position(done), width);
    const Expr edge =
        load(address.buffer, type, near, near >= splat(position(0), width) && near < splat(position(size), width));
    const Expr whole =
        scope.bind(branch(is_inside, load(address.buffer, type, run_of(start + position(done), width)), edge));
    registers.push_back(slice(whole, 0, std::min(width, length - done)));
  }
  return concatenate(registers);
}

/// How many runs in a row are every other element of memory, as in a window with a stride of 2; else 1.
int alternating_runs(const Scope& scope, const Address& address, const Runs& runs) {
  if (runs.length != 1 || runs.lanes.empty() || std::ranges::any_of(runs.masks, &Expr::defined)) return 1;
  const LaneAxis& inner = runs.lanes.back();
  const auto moves_along = [&](const Address::Lookup& lookup) { return has_axis(lookup.axes, inner.axis); };
  const int count = std::gcd(inner.count, scope.machine().lanes());
  return address.strides[inner.axis] == 2 && count >= 4 && std::ranges::none_of(address.lookups, moves_along) ? count
                                                                                                              : 1;
}

/// The second load steps back by one, so as to end on the last element that is wanted.
Expr read_alternate(const Expr& start, int count, const std::function<Expr(const Expr&, int)>& read) {
  std::vector<int> picks(count);
  for (int lane = 0; lane < count; ++lane) picks[lane] = 2 * lane + (2 * lane < count ? 0 : 1);
  return shuffle({read(start, count), read(plus_wrapping(start, position(1), count - 1), count)}, picks);
}

Expr run_address(const Address& address, const Expr& start, int64_t bytes_on = 0) {
  return byte_address(address.buffer, start * position(byte_size(address.dtype)) + position(bytes_on));
}

/// Register by register, so that LLVM can drop a rounding that has just been done.
Expr narrowed(Scope& scope, DType dtype, const Expr& value) {
  if (dtype == DType::kBool) return scope.bind(apply(scope.machine(), Op::kCast, {value}, dtype, DType::kUInt8));
  std::vector<Expr> parts = parts_of(value);
  if (dtype != DType::kFloat16 || lane_count(parts[0]) != scope.machine().lanes()) parts = {value};
  for (Expr& part : parts) part = to_memory(dtype, part);
  return scope.bind(concatenate(parts));
}

Expr as_stored(Scope& scope, const Address& address, const Expr& value, const Runs& runs) {
  const Lanes lanes = scope.lanes(address.axes());
  const auto ordered = [&](const Expr& x) { return scope.bind(rearrange(x, lanes, runs.lanes)); };
  // Half as many registers need a quarter of the shuffles, if there is an instruction for any shuffle of words.
  const bool narrows_first =
      address.dtype == DType::kBool ||
      (is_half(address.dtype) && scope.machine().isa == Machine::Isa::kAvx512 && !has_squares(lanes));
  return narrows_first ? ordered(narrowed(scope, address.dtype, scope.bind(value)))
                       : narrowed(scope, address.dtype, ordered(scope.bind(value)));
}

Expr dynamic_rows_are_whole_lines(const Address& address) {
  Expr are_whole = hl::const_true();
  for (const Extent& stride : address.strides) {
    if (!stride.is_static())
      are_whole = are_whole && (position(stride) & position(kCacheLineBytes / byte_size(address.dtype) - 1)) == 0;
  }
  return are_whole;
}

/// Non-temporal stores take vectors of 16 bytes and more, at aligned addresses.
Stmt write_run(const Scope& scope, const Address& address, const Runs& runs, size_t run, const Expr& value,
               const Expr& is_non_temporal) {
  const Expr& start = runs.starts[run];
  Stmt plain = store_run(address, start, value, runs.masks[run]);
  const int element = byte_size(address.dtype);
  const int bytes = std::gcd(runs.length * element, scope.machine().lanes() * 4);
  if (!is_non_temporal.defined() || runs.masks[run].defined() || bytes < 16) return plain;
  std::vector<Stmt> stores;
  for (int done = 0; done < runs.length * element; done += bytes) {
    stores.push_back(intrinsics::non_temporal_store(run_address(address, start, done),
                                                    slice(value, done / element, bytes / element)));
  }
  const Expr is_aligned = (run_address(address, start) & hl::make_const(Halide::UInt(64), bytes - 1)) == 0;
  // If only some rows began on a line, both kinds of store would meet in one line, which is slower than either.
  return hl::IfThenElse::make(is_non_temporal && is_aligned && dynamic_rows_are_whole_lines(address),
                              hl::Block::make(stores), plain);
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
    sum = plus_wrapping(sum, rearrange(lookup.value, scope.lanes(lookup.axes), lanes), lookup.stride);
  }
  return sum;
}

Expr read_tile(Scope& scope, const Address& address, const std::optional<Extent>& size) {
  const Runs runs = find_runs(scope, address);
  // Whole vectors are converted one by one, and shorter runs together.
  const bool is_mask = address.dtype == DType::kBool;
  const bool converts_each = runs.length >= scope.machine().lanes() && !is_mask;
  std::vector<Expr> pieces;
  const int group = alternating_runs(scope, address, runs);
  for (size_t run = 0; run < runs.starts.size(); run += group) {
    const auto read = [&](const Expr& start, int length) {
      return size ? read_stray_run(scope, address, start, length, *size)
                  : load_run(address, start, length, runs.masks[run]);
    };
    const Expr piece = group == 1 ? read(runs.starts[run], runs.length) : read_alternate(runs.starts[run], group, read);
    pieces.push_back(converts_each ? from_memory(address.dtype, piece) : piece);
  }
  if (is_mask) {
    // LLVM's shuffles of single bits can be wrong with AVX2, so they are bytes until they are in their registers.
    const Expr bytes = scope.bind(rearrange(scope.bind(concatenate(pieces)), runs.lanes, scope.lanes(address.axes())));
    return apply(scope.machine(), Op::kCast, {bytes}, DType::kUInt8, DType::kBool);
  }
  const Expr whole = converts_each ? concatenate(pieces) : from_memory(address.dtype, concatenate(pieces));
  return rearrange(scope.bind(whole), runs.lanes, scope.lanes(address.axes()));
}

void write_tile(Scope& scope, const Address& address, const Expr& value, const Expr& is_non_temporal) {
  const Runs runs = find_runs(scope, address);
  const Expr stored = as_stored(scope, address, value, runs);
  for (size_t run = 0; run < runs.starts.size(); ++run) {
    scope.add(write_run(scope, address, runs, run, slice(stored, static_cast<int>(run) * runs.length, runs.length),
                        is_non_temporal));
  }
}

void prefetch_tile(Scope& scope, const Address& address) {
  const Runs runs = find_runs(scope, address);
  const int64_t run_bytes = int64_t{runs.length} * byte_size(address.dtype);
  if (runs.starts.size() > 1 && run_bytes < kCacheLineBytes / 4) return;  // It would cost more than the access.
  for (const Expr& start : runs.starts) {
    for (int64_t done = 0; done < run_bytes; done += kCacheLineBytes) {
      scope.add(intrinsics::prefetch(run_address(address, start, done), intrinsics::Cache::kSecondLevel));
    }
  }
}

}  // namespace gkfuse
