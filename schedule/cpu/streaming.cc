#include "schedule/cpu/streaming.h"

#include <algorithm>

#include "ir/memory.h"
#include "schedule/cpu/scatter.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

using Stream = Streaming::Stream;

/// The accesses that meet new data in each tile, in runs.
std::vector<Stream> find_streams(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const Tiling& tiling = nest.schedule.tiling;
  std::vector<Stream> streams;
  const auto add = [&](BufferId buffer, const Index& index) {
    const auto starts_a_run = [&](size_t axis) { return tiling.tile[axis] > 1 && index.strides[axis] == 1; };
    const auto is_same = [&](const Stream& other) { return other.buffer == buffer && other.index == index; };
    if (index.axes() == space.all_axes() && index.lookups.empty() && std::ranges::any_of(tiling.order, starts_a_run) &&
        std::ranges::none_of(streams, is_same)) {
      streams.push_back({buffer, index});
    }
  };
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Term::Kind::kLoad && nest.computes[id] && !term.may_stray) add(term.buffer, term.index);
  }
  for (const Store& store : space.stores) add(store.buffer, store.index);
  return streams;
}

/// Only for a plain copy of rows, one at a time.
std::vector<Stream> find_gathered_rows(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const Tiling& tiling = nest.schedule.tiling;
  if (nest.schedule.scheduler != &kPointwiseScheduler || space.axes.size() != 2 || tiling.tile[tiling.order[0]] != 1)
    return {};
  std::vector<Stream> streams;
  for (const Term& term : space.terms) {
    if (term.kind != Term::Kind::kLoad || term.index.lookups.size() != 1 || term.index.strides[tiling.order[1]] != 1)
      continue;
    if (space.terms[term.index.lookups[0].term].axes == axis_bit(tiling.order[0]))
      streams.push_back({term.buffer, term.index});
  }
  return streams;
}

/// A line that is not filled at one go must be merged in memory, which is slow.
bool fills_whole_lines(const LoopNest& nest, const Stream& store) {
  const Tiling& tiling = nest.schedule.tiling;
  const int64_t element = byte_size(nest.space.buffers[store.buffer].dtype);
  return std::ranges::all_of(tiling.order, [&](size_t axis) {
    const Extent& stride = store.index.strides[axis];
    if (stride != 1) return !stride.is_static() || stride.value() * element % kCacheLineBytes == 0;
    const int64_t run = axis == nest.schedule.loop_order().back() ? nest.schedule.block[axis] : tiling.tile[axis];
    return run * element % kCacheLineBytes == 0;
  });
}

/// Whether a task goes through its part of the stream as one run, with each tile following the one before.
bool is_one_run(const LoopNest& nest, const Stream& stream) {
  const Schedule& schedule = nest.schedule;
  const std::vector<size_t> loops = schedule.loop_order();
  Extent run = 1;
  bool has_whole_blocks = true;
  bool has_whole_tiles = true;
  for (auto axis = loops.rbegin(); axis != loops.rend(); ++axis) {
    const int64_t extent = at_most(nest.space.axes[*axis]);
    if (schedule.block[*axis] > 1 && (!has_whole_blocks || stream.index.strides[*axis] != run)) return false;
    if (schedule.tiling.tile[*axis] > 1 && !has_whole_tiles) return false;
    has_whole_blocks = has_whole_blocks && schedule.block[*axis] >= extent;
    has_whole_tiles = has_whole_tiles && schedule.tiling.tile[*axis] >= extent;
    run = run * nest.space.axes[*axis];
  }
  return true;
}

/// Whether it goes on without a jump or a pause, which a processor needs to follow it.
bool is_steady(const LoopNest& nest, const Stream& stream) {
  const Tiling& tiling = nest.schedule.tiling;
  const bool reads_long_rows_together = tiling.transposed == 0 && tiling.tile[tiling.order.front()] > 1 &&
                                        nest.space.points(~axis_bit(tiling.order.front())) >= kTaskPoints;
  return nest.sweeps.size() == 1 && (reads_long_rows_together || is_one_run(nest, stream));
}

/// For each point of the loops, on average. A buffer counts once, however many accesses share it.
int64_t bytes_per_point(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  Ints touched(space.buffers.size());
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Term::Kind::kLoad && nest.computes[id]) touched[term.buffer] += space.points(term.axes);
  }
  for (const Store& store : space.stores) touched[store.buffer] += space.points(store.index.axes());
  int64_t bytes = 0;
  for (BufferId id = 0; id < touched.size(); ++id) {
    bytes += std::min(touched[id], space.buffers[id].size.estimate()) * byte_size(space.buffers[id].dtype);
  }
  const int64_t points = space.points(space.all_axes());
  return (bytes + points / 2) / points;
}

/// Memory is idle during a sweep that prefetches nothing, so each gets streams in proportion to its length.
void spread_over_sweeps(const LoopNest& nest, std::vector<Stream>& streams) {
  const LoopSpace& space = nest.space;
  std::vector<double> cycles(nest.sweeps.size(), 1);
  for (size_t sweep = 0; sweep < cycles.size(); ++sweep) {
    for (TermId id = 0; id < space.terms.size(); ++id) {
      const Term& term = space.terms[id];
      if (nest.sweeps[sweep].computes[id] && term.axes == space.all_axes()) cycles[sweep] += cycles_of(space, term);
    }
  }
  std::vector<double> bytes(cycles.size());
  for (Stream& stream : streams) {
    const int own = byte_size(space.buffers[stream.buffer].dtype);
    const auto load = [&](size_t sweep) { return (bytes[sweep] + own) / cycles[sweep]; };
    for (size_t sweep = 0; sweep < cycles.size(); ++sweep) {
      if (load(sweep) < load(stream.sweep)) stream.sweep = sweep;
    }
    bytes[stream.sweep] += own;
  }
}

}  // namespace

Streaming plan_streaming(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const Machine& machine = nest.machine;
  if (nest.schedule.matmul() != nullptr || is_scatter(space)) return {};
  const Extent bytes = space.count(space.all_axes()) * bytes_per_point(nest);
  if (at_most(bytes) <= 2 * machine.own_cache_bytes) return {};

  // Writing past a cache that could have held the data can double a kernel's time, so none of it is set aside.
  Streaming streaming{.spare_bytes = machine.shared_cache_bytes - bytes};
  const bool may_overflow = !bytes.is_static() || streaming.spare_bytes.value() < 0;
  const std::vector<Stream> streams = find_streams(nest);
  const auto is_output = [&](const Stream& stream) {
    return std::ranges::none_of(
        space.terms, [&](const Term& term) { return term.kind == Term::Kind::kLoad && term.buffer == stream.buffer; });
  };
  // An ordinary store that misses the caches holds up the non-temporal ones behind it, so it is all outputs or none.
  const auto allows_it = [&](const Stream& stream) { return !is_output(stream) || fills_whole_lines(nest, stream); };
  const bool is_non_temporal = machine.favours_non_temporal && may_overflow && std::ranges::all_of(streams, allows_it);
  for (const Stream& stream : streams) {
    if (is_non_temporal && is_output(stream)) {
      streaming.non_temporal.push_back(stream.buffer);
    } else if (at_most(bytes) > machine.followed_bytes || (may_overflow && !is_steady(nest, stream))) {
      streaming.prefetched.push_back(stream);
    }
  }
  const int64_t task_bytes = bytes.estimate() / nest.schedule.task_count(space).estimate();
  streaming.looks_to_later_task = task_bytes <= machine.own_cache_bytes / 4;
  if (bytes.is_static()) streaming.gathered = find_gathered_rows(nest);
  if (streaming.looks_to_later_task) spread_over_sweeps(nest, streaming.prefetched);
  return streaming;
}

}  // namespace gkfuse
