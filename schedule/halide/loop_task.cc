// Every pattern but the matmul, the scan and the scatter. schedule/cpu/schedule.h draws the loops.
#include <algorithm>
#include <map>

#include "schedule/halide/accumulator.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/partials.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

/// How far ahead a task prefetches if the next one is too far off: about what memory delivers within its latency.
constexpr int64_t kPrefetchBytes = 2048;

static_assert(kShortRow <= kMaxSumSteps * 4, "a short row is summed in one chunk, even with vectors of four lanes");

class LoopTask {
 public:
  LoopTask(const LoopNest& nest, const Streaming& streaming, const Block& block, const Block& next,
           bool has_short_rows = false)
      : nest_(nest),
        streaming_(streaming),
        space_(nest.space),
        tiling_(has_short_rows ? nest.schedule.dynamic_rows()->short_tiling : nest.schedule.tiling),
        has_short_rows_(has_short_rows),
        swept_(nest.schedule.swept),
        row_axes_(space_.all_axes() & ~swept_),
        block_(block),
        next_(next),
        partials_(nest, block) {
    for (const Sweep& sweep : nest.sweeps) {
      for (const TermId term : sweep.keeps) kept_.emplace(term, scratch_name(kept_.size()));
    }
  }

  void emit(Scope& task) {
    partials_.clear(task, tiling_);
    // What sums up all the rows, as the mean of a loss does, stays in registers until the task ends.
    std::map<TermId, Accumulator> over_rows;
    for (const Partial& partial : nest_.partials) {
      const Term& term = space_.terms[partial.reduction];
      if (swept_ != 0 && term.reduced == row_axes_ && term.axes == 0)
        over_rows.try_emplace(partial.reduction, task, term, lanes_of_sweep(task, tiling_, row_axes_));
    }
    task.for_tiles(tiling_, only(row_axes_, tiling_.order), block_, [&](Scope& row) { emit_row(row, over_rows); });
    for (const auto& [id, lanes] : over_rows) partials_.add(task, id, lanes.results(task, row_axes_), 0);
  }

 private:
  void emit_row(Scope& row, const std::map<TermId, Accumulator>& over_rows) {
    for (const Sweep& sweep : nest_.sweeps) emit_sweep(row, sweep);
    if (swept_ == 0) return;
    for (const Partial& partial : nest_.partials) {
      const Term& term = space_.terms[partial.reduction];
      if (over_rows.contains(partial.reduction)) {
        over_rows.at(partial.reduction).add(row);
      } else if ((term.axes | term.reduced) == row_axes_) {
        partials_.add(row, partial.reduction, carried_by(row, term, row_axes_), row_axes_);
      }
    }
    std::vector<Store> stores = space_.stores;
    std::erase_if(stores, [&](const Store& store) { return store.index.axes() != row_axes_; });
    emit_stores(row, stores);
  }

  /// The sweep goes in chunks of at most kMaxSumSteps tiles. Each chunk's lanes are folded into the row's total.
  void emit_sweep(Scope& row, const Sweep& sweep) {
    std::vector<TermId> swept_reductions = sweep.reductions;
    std::erase_if(swept_reductions, [&](TermId id) { return (space_.terms[id].reduced & swept_) == 0; });
    const bool has_sum =
        std::ranges::any_of(swept_reductions, [&](TermId id) { return is_float_sum(space_.terms[id]); });
    const Ints chunk = has_sum && !has_short_rows_ ? chunk_sizes() : nest_.schedule.block;
    const std::vector<size_t> axes = only(swept_, tiling_.order);

    std::map<TermId, Accumulator> totals;
    for (const TermId id : swept_reductions) {
      totals.try_emplace(id, row, space_.terms[id], row.lanes(row_axes_), /*is_wide=*/chunk != nest_.schedule.block);
    }
    row.for_blocks(axes, chunk, block_, [&](Scope& outer, const Block& part) {
      std::map<TermId, Accumulator> running;
      for (const TermId id : swept_reductions)
        running.try_emplace(id, outer, space_.terms[id], lanes_of_sweep(row, tiling_, swept_));
      outer.for_tiles(tiling_, axes, part, [&](Scope& tile) { emit_tile(tile, sweep, running); });
      for (const auto& [id, lanes] : running) totals.at(id).absorb(outer, lanes, swept_);
    });
    for (const auto& [id, total] : totals) {
      const Carried results = total.results(row);
      if (nest_.schedule.finishes_in_row(space_.terms[id])) {
        row.remember(id, results.back());
      } else {
        partials_.add(row, id, results, row_axes_);
      }
    }
  }

  void emit_tile(Scope& tile, const Sweep& sweep, const std::map<TermId, Accumulator>& running) {
    prefetch(tile, sweep);
    const std::optional<MaskedColumns>& masked = nest_.schedule.masked;
    if (!masked || has_short_rows_) return emit_work(tile, sweep, running);

    Scope shown(tile, swept_);
    emit_work(shown, sweep, running);
    // LLVM takes this arithmetic out of the loop. It needs nothing from an earlier sweep, and leaves nothing for a
    // later.
    Scope hidden(tile, swept_);
    const int lanes = lane_count(tile.lanes(space_.terms[masked->select].axes));
    hidden.remember(masked->select, literal(space_.terms[masked->constant].constant, lanes));
    emit_work(hidden, {.reductions = sweep.reductions, .stores = sweep.stores}, running);
    const Expr flags =
        load(buffer_name(masked->wanted), Halide::UInt(8), run_of(tile.start(0), lane_count(tile.lanes(swept_))));
    tile.add(hl::IfThenElse::make(any_lane(flags != 0), shown.finish(), hidden.finish()));
  }

  void emit_work(Scope& tile, const Sweep& sweep, const std::map<TermId, Accumulator>& running) {
    const AxisSet all = space_.all_axes();
    for (const TermId id : sweep.recalls) {
      const Expr positions = run_of(kept_position(tile), lane_count(tile.lanes(all)));
      tile.remember(id, tile.bind(load(kept_.at(id), register_type(space_.terms[id].dtype), positions)));
    }
    for (const TermId id : sweep.keeps) tile.add(store(kept_.at(id), kept_position(tile), value_of(tile, id, all)));
    for (const TermId id : sweep.reductions) {
      if (running.contains(id)) {
        running.at(id).add(tile);
      } else {
        partials_.add(tile, id, carried_by(tile, space_.terms[id], all), all);
      }
    }
    emit_stores(tile, sweep.stores, streaming_);
  }

  void prefetch(Scope& tile, const Sweep& sweep) const {
    for (const Streaming::Stream& stream : streaming_.prefetched) {
      if (&sweep != &nest_.sweeps[stream.sweep]) continue;
      Address ahead = address_of(tile, stream.buffer, stream.index);
      if (!streaming_.looks_to_later_task)
        ahead.origin = ahead.origin + position(kPrefetchBytes / byte_size(ahead.dtype));
      for (size_t axis = 0; axis < block_.size(); ++axis) {
        ahead.origin = ahead.origin + (next_[axis].begin - block_[axis].begin) * position(ahead.strides[axis]);
      }
      prefetch_tile(tile, ahead);
    }
    for (const Streaming::Stream& stream : streaming_.gathered) {
      const size_t rows = tiling_.order[0];
      Scope next(tile, rows, Halide::min(tile.start(rows) + position(1), position(space_.axes[rows] - 1)));
      prefetch_tile(next, address_of(next, stream.buffer, stream.index));
      tile.add(next.finish());
    }
  }

  /// Kept terms lie tile by tile, as they were in registers.
  Expr kept_position(const Scope& tile) const {
    Expr offset = position(0);
    Extent stride = tiling_.lanes(space_.all_axes());
    const std::vector<size_t> axes = only(swept_, tiling_.order);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      offset = offset + tile.start(*axis) * position(*stride.divided_by(tiling_.tile[*axis]));
      stride = stride * ceil_div(space_.axes[*axis], tiling_.tile[*axis]);
    }
    return offset;
  }

  Ints chunk_sizes() const {
    Ints sizes = nest_.schedule.block;
    int64_t steps = 1;
    const std::vector<size_t> axes = only(swept_, tiling_.order);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      sizes[*axis] = std::min(sizes[*axis], kMaxSumSteps / steps * tiling_.tile[*axis]);
      steps *= ceil_div(sizes[*axis], tiling_.tile[*axis]);
    }
    return sizes;
  }

  const LoopNest& nest_;
  const Streaming& streaming_;
  const LoopSpace& space_;
  const Tiling& tiling_;
  const bool has_short_rows_;
  const AxisSet swept_;
  const AxisSet row_axes_;
  const Block& block_;
  const Block& next_;
  const PartialResults partials_;
  /// The scratch buffer of each kept term.
  std::map<TermId, std::string> kept_;
};

}  // namespace

void emit_loop_task(const LoopNest& nest, const Streaming& streaming, Scope& task, const Block& block,
                    const Block& next) {
  const DynamicRows* rows = nest.schedule.dynamic_rows();
  if (rows == nullptr) return LoopTask(nest, streaming, block, next).emit(task);
  Expr is_short = hl::const_true();
  for (const Extent& margin : rows->margins) is_short = is_short && position(margin) >= position(0);
  is_short = is_short || position(rows->unfilled) > position(0);
  const auto version = [&](bool has_short_rows) {
    Scope branch(task, 0);
    branch.keep_terms_inside();
    LoopTask(nest, streaming, block, next, has_short_rows).emit(branch);
    return branch.finish();
  };
  task.add(hl::IfThenElse::make(is_short, version(true), version(false)));
}

}  // namespace gkfuse
