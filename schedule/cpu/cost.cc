// A nest takes the longer of its memory time and its compute time, and a part of the shorter.
#include "schedule/cpu/cost.h"

#include <algorithm>

#include "schedule/cpu/matmul.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

using Kind = Term::Kind;

// Round figures for one Zen 3 core at 3 GHz, streaming from its third-level cache.
constexpr double kNanosecondsPerByte = 0.05;
constexpr double kNanosecondsPerCycle = 0.33;
constexpr double kUnhiddenShare = 0.25;
constexpr double kFmasPerCycle = 2;
/// Extra cycles for a lane that is read or written by itself, and for a vector that is transposed.
constexpr double kGatherCycles = 1;
constexpr double kTransposeCycles = 2;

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

double loop_cycles(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const std::vector<size_t> loops = nest.schedule.loop_order();
  double cycles = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (!nest.computes[id]) continue;
    const auto sweeps = std::ranges::count_if(nest.sweeps, [&](const Sweep& sweep) { return sweep.computes[id]; });
    const bool is_swept = term.kind != Kind::kReduce && (term.axes & nest.schedule.swept) != 0;
    const double each =
        cycles_of(space, term) + (term.kind == Kind::kLoad ? shuffle_cycles(nest, term.index, term.axes) : 0);
    cycles += each * static_cast<double>(is_swept ? sweeps : 1) * vectors_of(nest, loops, term.axes | term.reduced);
  }
  for (const Store& store : space.stores) {
    cycles += (1 + shuffle_cycles(nest, store.index, store.index.axes())) * vectors_of(nest, loops, store.index.axes());
  }
  return cycles;
}

double matmul_cycles(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  const Schedule& schedule = nest.schedule;
  const Term& product = space.terms[nest.product()];
  const auto cycles_over = [&](const std::vector<bool>& terms, AxisSet axes) {
    double each = 1;
    for (TermId id = 0; id < terms.size(); ++id) each += terms[id] ? cycles_of(space, space.terms[id]) : 0;
    return each * static_cast<double>(space.points(axes)) / nest.machine.lanes();
  };
  double cycles = static_cast<double>(space.points(space.all_axes())) / nest.machine.lanes() / kFmasPerCycle;
  for (const auto& [own, other] :
       {std::pair(schedule.rows, schedule.columns), std::pair(schedule.columns, schedule.rows)}) {
    const auto packings = static_cast<double>(schedule.block_count(space, other).estimate());
    cycles += packings * cycles_over(space.needed_by({matmul_operand(space, product, own)}), space.all_axes() & ~other);
  }
  std::vector<bool> epilogue = space.needed_by(product.operands);
  epilogue.flip();
  return cycles + cycles_over(epilogue, product.axes);
}

/// Each buffer counts once for reading and once for writing, however many accesses share it.
double bytes_of(const LoopNest& nest) {
  const LoopSpace& space = nest.space;
  Ints read(space.buffers.size());
  double bytes = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Kind::kLoad && nest.computes[id]) read[term.buffer] += space.points(term.axes);
  }
  for (BufferId id = 0; id < read.size(); ++id) {
    bytes +=
        static_cast<double>(std::min(read[id], space.buffers[id].size.estimate()) * byte_size(space.buffers[id].dtype));
  }
  for (const Store& store : space.stores) {
    bytes +=
        static_cast<double>(space.buffers[store.buffer].size.estimate() * byte_size(space.buffers[store.buffer].dtype));
  }
  return bytes;
}

}  // namespace

double nanoseconds_of(const LoopNest& nest) {
  const double memory = bytes_of(nest) * kNanosecondsPerByte;
  const double compute =
      (nest.schedule.pattern == Pattern::kMatmul ? matmul_cycles(nest) : loop_cycles(nest)) * kNanosecondsPerCycle;
  return std::max(memory, compute) + kUnhiddenShare * std::min(memory, compute);
}

}  // namespace gkfuse
