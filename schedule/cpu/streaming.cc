#include "schedule/cpu/streaming.h"

#include <algorithm>

#include "ir/memory.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

using Stream = Streaming::Stream;

/// The accesses that meet new data in each tile, in runs.
std::vector<Stream> find_streams(const Stage& stage) {
  const LoopSpace& space = stage.space;
  const Tiling& tiling = stage.schedule.tiling;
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
    if (term.kind == Term::Kind::kLoad && stage.computes[id] && !term.may_stray) add(term.buffer, term.index);
  }
  for (const Store& store : space.stores) add(store.buffer, store.index);
  return streams;
}

/// A line that is not filled at one go must be merged in memory, which is slow.
bool fills_whole_lines(const Stage& stage, const Stream& store) {
  const Tiling& tiling = stage.schedule.tiling;
  const int64_t element = byte_size(stage.space.buffers[store.buffer].dtype);
  return std::ranges::all_of(tiling.order, [&](size_t axis) {
    const Extent& stride = store.index.strides[axis];
    if (stride != 1) return !stride.is_static() || stride.value() * element % kCacheLineBytes == 0;
    const int64_t run = axis == stage.schedule.loop_order().back() ? stage.schedule.block[axis] : tiling.tile[axis];
    return run * element % kCacheLineBytes == 0;
  });
}

/// Memory is idle during a sweep that prefetches nothing, so each gets streams in proportion to its length.
void spread_over_sweeps(const Stage& stage, std::vector<Stream>& streams) {
  const LoopSpace& space = stage.space;
  std::vector<double> cycles(stage.sweeps.size(), 1);
  for (size_t sweep = 0; sweep < cycles.size(); ++sweep) {
    for (TermId id = 0; id < space.terms.size(); ++id) {
      const Term& term = space.terms[id];
      if (stage.sweeps[sweep].computes[id] && term.axes == space.all_axes()) cycles[sweep] += cycles_of(space, term);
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

Streaming plan_streaming(const Stage& stage) {
  const LoopSpace& space = stage.space;
  const Machine& machine = stage.machine;
  const std::vector<Stream> streams = find_streams(stage);
  int64_t point_bytes = 0;
  for (const Stream& stream : streams) point_bytes += byte_size(space.buffers[stream.buffer].dtype);
  const Extent bytes = space.count(space.all_axes()) * point_bytes;
  if (at_most(bytes) <= 2 * machine.own_cache_bytes) return {};

  Streaming streaming{.spare_bytes = machine.shared_cache_bytes * 3 / 4 - bytes};
  for (const Stream& stream : streams) {
    const bool is_read = std::ranges::any_of(
        space.terms, [&](const Term& term) { return term.kind == Term::Kind::kLoad && term.buffer == stream.buffer; });
    const bool may_overflow = !bytes.is_static() || streaming.spare_bytes.value() < 0;
    if (machine.favours_bypass && may_overflow && !is_read && fills_whole_lines(stage, stream)) {
      streaming.bypassing.push_back(stream.buffer);
    } else {
      streaming.prefetched.push_back(stream);
    }
  }
  const int64_t task_bytes = bytes.estimate() / stage.schedule.task_count(space).estimate();
  streaming.looks_to_next_task = task_bytes <= machine.own_cache_bytes / 4;
  if (streaming.looks_to_next_task) spread_over_sweeps(stage, streaming.prefetched);
  return streaming;
}

}  // namespace gkfuse
