// A stage takes the longer of its memory time and its compute time, and a part of the shorter.
#include "schedule/cpu/cost.h"

#include <algorithm>

#include "schedule/cpu/matmul_schedule.h"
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
double vectors_of(const Stage& stage, const std::vector<size_t>& loops, AxisSet axes) {
  const Tiling& tiling = stage.schedule.tiling;
  double tiles = 1;
  double evaluated = 1;
  for (const size_t axis : loops) {
    // A ragged tile has only the vectors that it needs.
    const int64_t tile = tiling.tile[axis];
    const int64_t least = tile % stage.machine.lanes() == 0 ? stage.machine.lanes() : tile;
    tiles *= static_cast<double>(round_up(stage.space.axes[axis].estimate(), least)) / static_cast<double>(tile);
    if (has_axis(axes, axis)) evaluated = tiles;
  }
  return evaluated * static_cast<double>(ceil_div(tiling.lanes(axes), stage.machine.lanes()));
}

double shuffle_cycles(const Stage& stage, const Index& index, AxisSet axes) {
  const Tiling& tiling = stage.schedule.tiling;
  if (tiling.lanes(axes) == 1) return 0;
  const auto is_contiguous = [&](size_t axis) { return tiling.tile[axis] > 1 && index.strides[axis] == 1; };
  if (std::ranges::none_of(tiling.order, is_contiguous)) return kGatherCycles * stage.machine.lanes();
  return tiling.transposed != 0 && !is_contiguous(tiling.order.back()) ? kTransposeCycles : 0;
}

double loop_cycles(const Stage& stage) {
  const LoopSpace& space = stage.space;
  const std::vector<size_t> loops = stage.schedule.loop_order();
  double cycles = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (!stage.computes[id]) continue;
    const auto sweeps = std::ranges::count_if(stage.sweeps, [&](const Sweep& sweep) { return sweep.computes[id]; });
    const bool is_swept = term.kind != Kind::kReduce && (term.axes & stage.schedule.swept) != 0;
    const double each =
        cycles_of(space, term) + (term.kind == Kind::kLoad ? shuffle_cycles(stage, term.index, term.axes) : 0);
    cycles += each * static_cast<double>(is_swept ? sweeps : 1) * vectors_of(stage, loops, term.axes | term.reduced);
  }
  for (const Store& store : space.stores) {
    cycles +=
        (1 + shuffle_cycles(stage, store.index, store.index.axes())) * vectors_of(stage, loops, store.index.axes());
  }
  return cycles;
}

double matmul_cycles(const Stage& stage) {
  const LoopSpace& space = stage.space;
  const Schedule& schedule = stage.schedule;
  const Term& product = space.terms[stage.product()];
  const auto cycles_over = [&](const std::vector<bool>& terms, AxisSet axes) {
    double each = 1;
    for (TermId id = 0; id < terms.size(); ++id) each += terms[id] ? cycles_of(space, space.terms[id]) : 0;
    return each * static_cast<double>(space.points(axes)) / stage.machine.lanes();
  };
  double cycles = static_cast<double>(space.points(space.all_axes())) / stage.machine.lanes() / kFmasPerCycle;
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
double bytes_of(const Stage& stage) {
  const LoopSpace& space = stage.space;
  Ints read(space.buffers.size());
  double bytes = 0;
  for (TermId id = 0; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (term.kind == Kind::kLoad && stage.computes[id]) read[term.buffer] += space.points(term.axes);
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

double nanoseconds_of(const Stage& stage) {
  const double memory = bytes_of(stage) * kNanosecondsPerByte;
  const double compute =
      (stage.schedule.pattern == Pattern::kMatmul ? matmul_cycles(stage) : loop_cycles(stage)) * kNanosecondsPerCycle;
  return std::max(memory, compute) + kUnhiddenShare * std::min(memory, compute);
}

}  // namespace gkfuse
