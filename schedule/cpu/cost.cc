// A nest takes the longer of its memory time and its compute time, and a part of the shorter.
#include "schedule/cpu/cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/reference/scalar_ops.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

// Round figures for one Zen 3 core at 3 GHz, streaming from its third-level cache.
constexpr double kNanosecondsPerByte = 0.05;
constexpr double kNanosecondsPerCycle = 0.33;
constexpr double kUnhiddenShare = 0.25;
/// A product does not multiply while it packs or writes.
constexpr double kUnhiddenShareOfProducts = 0.6;
/// What a jump to a place that the processor could not foresee costs, as bytes of streaming. Walking down the columns
/// of a 64 MB matrix, 128 bytes at a time, takes five times as long as walking along its rows.
constexpr double kJumpBytes = 512;
/// A loop that comes back to the same cache lines within this many jumps finds them in the cache.
constexpr int64_t kCachedJumps = 64;
/// Extra cycles for a lane that is read or written by itself, and for a vector that is transposed.
constexpr double kGatherCycles = 1;
constexpr double kTransposeCycles = 2;
/// A math function is a long chain. On one number at a time, as after a row's reduction, nothing hides its latency.
constexpr double kLoneChainFactor = 4;
/// A transpose can fill whole cache lines in one direction only. Stores in both cost about this much more.
constexpr double kCrossedStoreFactor = 2;

/// How many vectors a term over `axes` takes. It is computed in the innermost loop that it depends on.
double vectors_of(const LoopNest& nest, const std::vector<size_t>& loops, AxisSet axes) {
  const Tiling& tiling = nest.schedule.tiling;
  double tiles = 1;
  double evaluated = 1;
  for (const size_t axis : loops) {
    // A ragged tile has only the vectors that it needs.
    const int64_t tile = tiling.tile[axis];
    const int64_t least = tile % nest.machine.lanes() == 0 ? nest.machine.lanes() : tile;
    tiles *= static_cast<double>(round_up(nest.space.axes[axis].estimate(), least)) / static_cast<double>(tile);
    if (has_axis(axes, axis)) evaluated = tiles;
  }
  return evaluated * static_cast<double>(ceil_div(tiling.lanes(axes), nest.machine.lanes()));
}

double shuffle_cycles(const LoopNest& nest, const Index& index, AxisSet axes) {
  const Tiling& tiling = nest.schedule.tiling;
  if (tiling.lanes(axes) == 1) return 0;
  const auto is_contiguous = [&](size_t axis) { return tiling.tile[axis] > 1 && index.strides[axis] == 1; };
  if (std::ranges::none_of(tiling.order, is_contiguous)) return kGatherCycles * nest.machine.lanes();
  return tiling.transposed != 0 && !is_contiguous(tiling.order.back()) ? kTransposeCycles : 0;
}

/// How many bytes in a row an access goes through before it jumps to lines that it will not find in the cache. Infinite
/// if it never does.
double run_bytes(const LoopNest& nest, const Index& index, int64_t element) {
  const Schedule& schedule = nest.schedule;
  const Ints& tile = schedule.tiling.tile;
  const std::vector<size_t> loops = schedule.loop_order();
  const auto stride_of = [&](size_t axis) { return std::abs(index.strides[axis].estimate()); };
  const auto length_of = [&](size_t axis) { return std::min(schedule.block[axis], nest.space.axes[axis].estimate()); };
  int64_t run = 1;
  for (auto axis = schedule.tiling.order.rbegin(); axis != schedule.tiling.order.rend(); ++axis) {
    if (stride_of(*axis) == run) run *= tile[*axis];
  }
  int64_t jumps = 1;
  for (auto axis = loops.rbegin(); axis != loops.rend(); ++axis) {
    const int64_t stride = stride_of(*axis);
    if (stride == 0) continue;
    if (stride * element <= std::max(run * element, kCacheLineBytes)) {
      run = std::max(run, stride * length_of(*axis));
    } else if ((jumps *= length_of(*axis)) > kCachedJumps) {
      return static_cast<double>(run * element);
    }
  }
  return INFINITY;
}

bool stores_in_both_directions(const LoopNest& nest) {
  const Tiling& tiling = nest.schedule.tiling;
  const auto is_written_along = [&](size_t axis) {
    return std::ranges::any_of(nest.space.stores, [&](const Store& store) {
      return std::popcount(store.index.axes() & tiling.transposed) > 1 && store.index.strides[axis] == 1;
    });
  };
  return std::ranges::count_if(only(tiling.transposed, tiling.order), is_written_along) > 1;
}

/// Each buffer counts once for reading and once for writing, however many accesses share it.
double bytes_of(const LoopNest& nest, double local_share) {
  const LoopSpace& space = nest.space;
  const MatmulSchedule* matmul = nest.schedule.matmul();
  const auto weighed = [&](BufferId id, const Index& index, int64_t points) {
    const Buffer& buffer = space.buffers[id];
    const int64_t element = byte_size(buffer.dtype);
    const int64_t bytes = std::min(points, buffer.size.estimate()) * element;
    if (buffer.is_local) return static_cast<double>(bytes) * local_share;
    const bool may_miss = matmul == nullptr && (bytes > nest.machine.own_cache_bytes || !buffer.size.is_static());
    return static_cast<double>(bytes) * (1 + (may_miss ? kJumpBytes / run_bytes(nest, index, element) : 0));
  };
  std::vector<double> heaviest(space.buffers.size());
  std::vector<double> read(space.buffers.size());
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind != Kind::kLoad || !nest.computes[id]) continue;
    const bool is_kept = matmul != nullptr && matmul->keeps_right() && (term.axes & matmul->rows) == 0;
    const double own = weighed(term.buffer, term.index, space.points(term.axes));
    read[term.buffer] += is_kept ? own * static_cast<double>(space.points(matmul->rows)) / kStageTaskRows : own;
    heaviest[term.buffer] = std::max(heaviest[term.buffer], own);
  }
  double bytes = 0;
  for (BufferId id = 0; id < read.size(); ++id)
    bytes += std::min(read[id], std::max(heaviest[id], static_cast<double>(space.buffers[id].bytes().estimate())));
  const double store_factor = stores_in_both_directions(nest) ? kCrossedStoreFactor : 1;
  for (const Store& store : space.stores) {
    const int64_t whole = space.buffers[store.buffer].size.estimate();
    bytes +=
        store_factor * weighed(store.buffer, store.index, store.accumulates ? whole : space.points(store.index.axes()));
  }
  return bytes;
}

}  // namespace

double loop_cycles(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const std::vector<size_t> loops = nest.schedule.loop_order();
  double cycles = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (!nest.computes[id]) continue;
    const auto sweeps = std::ranges::count_if(nest.sweeps, [&](const Sweep& sweep) { return sweep.computes[id]; });
    const bool is_swept = term.kind != Kind::kReduce && (term.axes & nest.schedule.swept) != 0;
    const bool is_lone_chain =
        term.kind == Kind::kApply && is_approximate(term.op) && nest.schedule.tiling.lanes(term.axes) == 1;
    const double each = cycles_of(space, term) * (is_lone_chain ? kLoneChainFactor : 1) +
                        (term.kind == Kind::kLoad ? shuffle_cycles(nest, term.index, term.axes) : 0);
    cycles += each * static_cast<double>(is_swept ? sweeps : 1) * vectors_of(nest, loops, term.axes | term.reduced);
  }
  for (const Store& store : space.stores) {
    cycles += (1 + shuffle_cycles(nest, store.index, store.index.axes())) * vectors_of(nest, loops, store.index.axes());
  }
  return cycles;
}

double nanoseconds_of(const LoopNest& nest, double local_share) {
  const double memory = bytes_of(nest, local_share) * kNanosecondsPerByte;
  const double compute = nest.schedule.scheduler->cycles(nest) * kNanosecondsPerCycle;
  const double unhidden = nest.schedule.matmul() != nullptr ? kUnhiddenShareOfProducts : kUnhiddenShare;
  return std::max(memory, compute) + unhidden * std::min(memory, compute);
}

}  // namespace gkfuse
