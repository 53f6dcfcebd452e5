#include "schedule/cpu/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "ir/memory.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/work.h"

namespace gkfuse {
namespace {

/// The side of a transpose's block. Both tensors' parts of it stay in the first-level cache.
constexpr int64_t kTransposeBlock = 64;
/// Its side along the input's rows if the next task continues them.
constexpr int64_t kFollowedBlock = 32;
/// How many rows a sweep may cross before hardware prefetch loses track of them.
constexpr int64_t kMaxStreams = 32;
/// This many rows, or tiles of rows, keep the threads busy without splitting one among tasks.
constexpr int64_t kEnoughRows = 16;
/// A single task of more points than this runs faster as two kernels on all threads.
constexpr int64_t kLongKernel = int64_t{1} << 20;
/// With more data than this, a kernel waits for memory. The figure is fixed, and not the size of this machine's cache,
/// because it decides the order of sums.
constexpr double kCachedBytes = 32 << 20;
/// How many rows one large reduction reads at once.
constexpr int64_t kBraidedRows = 4;
/// A stack of ragged rows may be as large as this many tiles. Larger ones spill registers, and are slow to compile.
constexpr int64_t kStackedTiles = 3;
/// The most work on each vector, about three math functions. A stack with ten took 1.7 s to compile, against 0.3 s.
constexpr double kStackedCycles = 32;
/// Each reduction holds a tile of registers, so with more than this many a tile has two vectors and not four.
constexpr size_t kFewReductions = 2;
/// An axis that is summed across is cut into about this many blocks, each of at least so many tiles.
constexpr int64_t kPartialBlocks = 8;
constexpr int64_t kLeastPartialSteps = 16;

/// For each term, whether something needs it before the kernel's last nest: a reduction, or a store of other axes.
std::vector<bool> find_awaited(const LoopSpace& space) {
  constexpr AxisSet kUnused = ~AxisSet{0};
  constexpr AxisSet kMixed = kUnused - 1;
  std::vector<AxisSet> wanted_at(space.terms.size(), kUnused);
  const auto want = [&](TermId term, AxisSet axes) {
    wanted_at[term] = wanted_at[term] == kUnused || wanted_at[term] == axes ? axes : kMixed;
  };
  for (const Store& store : space.stores) want(store.value, store.index.axes());
  std::vector<bool> awaited(space.terms.size());
  for (size_t id = space.terms.size(); id-- > 0;) {
    const Term& term = space.terms[id];
    if (wanted_at[id] == kUnused) continue;
    awaited[id] = wanted_at[id] != term.axes;
    for (const TermId operand : term.operands) want(operand, term.kind == Term::Kind::kReduce ? kMixed : wanted_at[id]);
  }
  return awaited;
}

class Planner {
 public:
  Planner(const LoopSpace& space, const Machine& machine, bool must_finish)
      : space_(space),
        machine_(machine),
        all_(space.all_axes()),
        must_finish_(must_finish),
        accesses_(accesses_of(space, std::vector<bool>(space.terms.size(), true), space.stores)) {
    const std::vector<bool> awaited = find_awaited(space);
    for (size_t id = 0; id < space.terms.size(); ++id) {
      const Term& term = space.terms[id];
      if (term.kind != Term::Kind::kReduce) continue;
      reductions_.push_back(&term);
      if (must_finish || awaited[id]) awaited_.push_back(&term);
    }
    schedule_.block = Ints(space.axes.size(), 1);
  }

  std::variant<Schedule, Reason> plan() {
    if (std::ranges::any_of(space_.stores, &Store::accumulates)) return plan_scatter();
    if (std::ranges::any_of(reductions_, [&](const Term* term) { return is_matmul(space_, *term); })) {
      const auto has_all_kept_axes = [&](const Store& store) { return store.index.axes() == reductions_[0]->axes; };
      const bool is_alone = reductions_.size() == 1 && (reductions_[0]->axes | reductions_[0]->reduced) == all_;
      if (!is_alone || !std::ranges::all_of(space_.stores, has_all_kept_axes)) return Reason::kMatmulStandsAlone;
      return matmul_schedule(space_, *reductions_[0], machine_);
    }

    choose_tiles(all_);
    choose_swept_axes();
    const AxisSet swept = schedule_.swept;
    for (const Term* term : reductions_) {
      const AxisSet domain = term->axes | term->reduced;
      const bool splits_swept = (term->reduced & swept) != 0 && !is_subset(swept, term->reduced);
      if ((domain != all_ && domain != (all_ & ~swept)) || splits_swept) return Reason::kDifferentReductions;
    }
    for (const Term* term : awaited_) {
      if (term->reduced != swept || (term->axes | term->reduced) != all_) return Reason::kDifferentReductions;
    }
    interleave_short_rows();
    stack_ragged_rows();
    braid_large_reductions();
    fill_transposed_lines();
    choose_blocks();
    regroup_dynamic_rows();
    choose_overlaps();
    schedule_.pattern = pattern();
    const bool is_serial = schedule_.block_count(space_, all_) == 1;
    if (is_serial && !must_finish_ && at_most(space_.count(all_)) > kLongKernel) return Reason::kTooFewRows;
    return schedule_;
  }

 private:
  void choose_tiles(AxisSet axes) {
    schedule_.tiling = choose_tiling(space_, axes, accesses_, machine_, vectors_per_tile() * machine_.lanes());
  }

  int vectors_per_tile() const {
    if (!reductions_.empty()) return reductions_.size() > kFewReductions ? 2 : 4;
    // Each rounding to half precision makes a chain wait for two slow conversions, which only other chains can hide.
    const auto rounds = [&](const Term& term) {
      return term.kind == Term::Kind::kApply && term.axes == all_ && is_half(term.dtype);
    };
    return machine_.isa == Machine::Isa::kAvx2 && std::ranges::count_if(space_.terms, rounds) > 1 ? 8 : 4;
  }

  /// Tasks and lanes may differ only along axes that move the target, or two would add to one element.
  std::variant<Schedule, Reason> plan_scatter() {
    if (space_.stores.size() > 1 || !reductions_.empty()) return Reason::kScatterStandsAlone;
    const AxisSet free = space_.stores[0].index.axes();
    choose_tiles(free);
    choose_blocks();
    for (size_t axis = space_.axes.size(); axis-- > 0;) {
      if (has_axis(free, axis)) continue;
      schedule_.tiling.order.insert(schedule_.tiling.order.begin(), axis);
      schedule_.block[axis] = at_most(space_.axes[axis]);
    }
    schedule_.pattern = Pattern::kScatter;
    return schedule_;
  }

  void choose_swept_axes() {
    const auto of_rows =
        std::ranges::find_if(reductions_, [&](const Term* term) { return (term->axes | term->reduced) != all_; });
    if (!awaited_.empty()) {
      schedule_.swept = awaited_[0]->reduced;
    } else if (of_rows != reductions_.end()) {
      schedule_.swept = all_ & ~((*of_rows)->axes | (*of_rows)->reduced);
    } else if (!reductions_.empty()) {
      AxisSet common = all_;
      for (const Term* term : reductions_) common &= term->reduced;
      schedule_.swept = worth_sweeping(common != 0 ? common : innermost_reduction());
      const AxisSet swept = schedule_.swept;
      const Extent rows = space_.count(all_ & ~swept);
      schedule_.has_whole_rows = at_most(space_.count(swept)) <= 2 * kTaskPoints ||
                                 (rows.is_static() && rows.value() >= kEnoughRows * schedule_.tiling.lanes(~swept));
    }
  }

  /// The axes of the reduction along the innermost axis, if there is one.
  AxisSet innermost_reduction() const {
    for (const Term* term : reductions_) {
      if (has_axis(term->reduced, schedule_.tiling.order.back())) return term->reduced;
    }
    return 0;
  }

  /// Sweeping keeps sums in registers, but jumps through memory where a kept axis lies inside a reduced one. If it
  /// would jump between many places, only the reduced axes inside that kept axis are swept.
  AxisSet worth_sweeping(AxisSet reduced) const {
    const Tiling& tiling = schedule_.tiling;
    AxisSet inner = 0;
    for (auto axis = tiling.order.rbegin(); axis != tiling.order.rend(); ++axis) {
      if (!has_axis(reduced, *axis) && space_.axes[*axis] != tiling.tile[*axis]) break;
      inner |= reduced & axis_bit(*axis);
    }
    return at_most(space_.count(reduced & ~inner)) <= kMaxStreams ? reduced : inner;
  }

  int64_t most_cached_points() const {
    double bytes = 1;
    for (const Access& access : accesses_) bytes += static_cast<double>(access.bytes);
    const double bytes_per_point = bytes / static_cast<double>(space_.points(all_) + 1);
    return static_cast<int64_t>(kCachedBytes / std::max(bytes_per_point, 1.0));
  }

  /// Whether there are rows, and each lies along the innermost loop, which no transpose has to block.
  bool sweeps_plain_rows() const {
    const Tiling& tiling = schedule_.tiling;
    return tiling.order.size() >= 2 && tiling.transposed == 0 && schedule_.swept == axis_bit(tiling.order.back());
  }

  /// Several rows at a time share the loops' overhead and hide each other's latency.
  void interleave_short_rows() {
    Tiling tiling = schedule_.tiling;
    if (awaited_.empty() || !sweeps_plain_rows()) return;
    const size_t row = tiling.order.end()[-2];
    int64_t& width = tiling.tile[tiling.order.back()];
    if (tiling.tile[row] != 1 || width % (int64_t{2} * machine_.lanes()) != 0) return;
    const Extent unfilled = width - space_.count(schedule_.swept);
    tiling.tile[row] = width / machine_.lanes();
    width = machine_.lanes();

    std::vector<Extent> margins = {kShortRow - space_.count(schedule_.swept),
                                   most_cached_points() - space_.count(all_)};
    if (at_most(space_.axes[row]) < kEnoughRows || std::ranges::any_of(margins, &Extent::is_negative_number)) return;
    std::erase_if(margins, [](const Extent& margin) { return margin.is_static(); });
    if (margins.empty()) {
      schedule_.tiling = std::move(tiling);
    } else {
      schedule_.short_rows = {std::move(tiling), std::move(margins), unfilled};
    }
  }

  /// Work that is done once for each row fills only as many lanes as a tile has rows, so that is worth a larger tile.
  /// AVX2 has too few registers to gain from one.
  void stack_ragged_rows() {
    Tiling& tiling = schedule_.tiling;
    if (machine_.isa != Machine::Isa::kAvx512 || !sweeps_plain_rows()) return;
    const size_t row = tiling.order.end()[-2];
    const int64_t width = tiling.tile[tiling.order.back()];
    if (space_.count(schedule_.swept) != width || tiling.lanes(all_) % machine_.lanes() == 0) return;
    const auto is_row_work = [&](const Term& term) {
      return term.kind == Term::Kind::kApply && term.op != Op::kCast && term.axes == (all_ & ~schedule_.swept);
    };
    if (awaited_.empty() && std::ranges::none_of(space_.terms, is_row_work)) return;
    double cycles = 0;
    for (const Term& term : space_.terms) cycles += term.axes == all_ ? cycles_of(space_, term) : 0;
    if (cycles > kStackedCycles) return;
    const int64_t room = kStackedTiles * vectors_per_tile() * machine_.lanes() / width;
    const int64_t rows = std::min<int64_t>(std::bit_floor<uint64_t>(room), machine_.lanes());
    if (rows <= at_most(space_.axes[row])) tiling.tile[row] = std::max(tiling.tile[row], rows);
  }

  /// A kernel that only reads leaves memory half idle with one stream, so it goes along several long rows at once.
  void braid_large_reductions() {
    Tiling& tiling = schedule_.tiling;
    const auto writes_a_stream = [&](const Store& store) { return store.index.axes() == all_; };
    if (reductions_.empty() || !awaited_.empty() || std::ranges::any_of(space_.stores, writes_a_stream)) return;
    const Extent points = space_.count(all_);
    if (!points.is_static() || points.value() <= most_cached_points()) return;
    const size_t outer = tiling.order.front();
    const size_t inner = tiling.order.back();
    const int64_t rows = kBraidedRows / std::ssize(reductions_);
    const int64_t count = space_.axes[outer].value();
    if (rows < 2 || count < kEnoughRows * rows || points.value() / count < kTaskPoints) return;
    const bool reads_one_row = tiling.lanes(all_) == tiling.tile[inner] && is_subset(schedule_.swept, axis_bit(inner));
    if (!reads_one_row || tiling.tile[inner] % (int64_t{2} * machine_.lanes()) != 0) return;
    tiling.tile[outer] = rows;
    tiling.tile[inner] /= 2;
    schedule_.is_braided = true;
  }

  /// Where a vector of float32 is half a cache line, a large transpose writes two at a time, so that whole lines can
  /// bypass the caches. Those may come in any order, which leaves the tasks free to follow the rows that they read.
  void fill_transposed_lines() {
    Tiling& tiling = schedule_.tiling;
    const int64_t vector = machine_.lanes();
    const bool is_large = at_most(space_.count(all_)) > machine_.own_cache_bytes / 4;
    if (std::popcount(tiling.transposed) != 2 || 2 * vector * 4 != kCacheLineBytes || !is_large) return;
    if (!reductions_.empty() || tiling.lanes(all_) != vector * vector) return;
    for (const size_t axis : only(tiling.transposed, tiling.order)) {
      const auto runs_along = [&](const Store& store) { return store.index.strides[axis] == 1; };
      const bool can_double = tiling.tile[axis] == vector && at_most(space_.axes[axis]) >= 2 * vector;
      if (!can_double || !std::ranges::all_of(space_.stores, runs_along)) continue;
      tiling.tile[axis] *= 2;
      schedule_.followed = tiling.transposed & ~axis_bit(axis);
    }
  }

  void choose_blocks() {
    const Tiling& tiling = schedule_.tiling;
    AxisSet across = 0;
    AxisSet kept_by_partials = 0;
    for (const Term* term : reductions_) {
      across |= term->reduced & ~schedule_.swept;
      if (term->reduced != schedule_.swept) kept_by_partials |= term->axes;
    }
    // Each block of an axis that is summed across leaves a partial result of its own, so when those are long such
    // blocks must be too, as far as that leaves a few of them.
    const int64_t least_steps = std::clamp<int64_t>(space_.points(across) / tiling.lanes(across) / kPartialBlocks,
                                                    kLeastPartialSteps, kMaxSumSteps);
    int64_t steps = 1;
    int64_t covered = 1;
    const std::vector<size_t> order = schedule_.loop_order();
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const int64_t extent = at_most(space_.axes[*axis]);
      const int64_t tile = tiling.tile[*axis];
      int64_t wanted = kTaskPoints / covered;
      if (schedule_.followed != 0 && covered == 1) {
        wanted = has_axis(schedule_.followed, *axis) ? kFollowedBlock : kTaskPoints / kFollowedBlock;
      } else if (schedule_.followed == 0 && has_axis(tiling.transposed, *axis)) {
        wanted = covered < kTransposeBlock && covered > 1 ? wanted : kTransposeBlock;
      }
      if (has_axis(across, *axis)) {
        if (kept_by_partials != 0) wanted = std::max(wanted, least_steps / steps * tile);
        wanted = std::min(wanted, kMaxSumSteps / steps * tile);
      }
      if (has_axis(schedule_.swept, *axis) && schedule_.has_whole_rows) wanted = extent;
      const int64_t multiple = schedule_.short_rows ? std::max(tile, schedule_.short_rows->tiling.tile[*axis]) : tile;
      const int64_t block = schedule_.block[*axis] = even_block(extent, wanted, multiple);
      covered = std::min(covered * block, kTaskPoints + 1);
      if (has_axis(across, *axis)) steps *= ceil_div(block, tile);
    }
  }

  /// Blocks that leave partial results stay as they are, because the workspace is laid out by them.
  void regroup_dynamic_rows() {
    const auto finishes_in_row = [&](const Term* term) { return schedule_.finishes_in_row(*term); };
    if (!schedule_.short_rows || space_.count(schedule_.swept).is_static()) return;
    if (std::ranges::all_of(reductions_, finishes_in_row))
      schedule_.regrouped = axis_bit(schedule_.tiling.order.end()[-2]);
  }

  /// A ragged transpose is slow to compile and to run. An overlap must stay within one task.
  void choose_overlaps() {
    const auto reads_a_result = [&](const Term& term) {
      return term.kind == Term::Kind::kLoad && std::ranges::count(space_.stores, term.buffer, &Store::buffer) != 0;
    };
    if (!reductions_.empty() || std::ranges::any_of(space_.terms, reads_a_result)) return;
    Tiling& tiling = schedule_.tiling;
    for (const size_t axis : only(tiling.transposed, tiling.order)) {
      const Extent& extent = space_.axes[axis];
      if (!extent.is_static() || extent.divided_by(tiling.tile[axis])) continue;
      const int64_t last_block = (extent.value() - 1) % schedule_.block[axis] + 1;
      if (last_block > tiling.tile[axis]) tiling.overlapping |= axis_bit(axis);
    }
  }

  Pattern pattern() const {
    const auto differs = [&](const Term* term) {
      return (term->reduced & reductions_[0]->reduced) == 0 && term->axes != 0;
    };
    if (std::ranges::any_of(reductions_, differs)) return Pattern::kRowAndColumn;
    if (!reductions_.empty()) return awaited_.empty() ? Pattern::kReduce : Pattern::kReduceBroadcast;
    const bool moves_data = std::ranges::any_of(space_.terms, [&](const Term& term) {
      if (term.kind != Term::Kind::kLoad) return term.kind == Term::Kind::kChoose;
      const bool is_reordered =
          term.axes == all_ && term.index != space_.stores[0].index && space_.stores[0].index.axes() == all_;
      return is_reordered || space_.points(term.axes) != space_.buffers[term.buffer].size.estimate();
    });
    return moves_data ? Pattern::kRearrange : Pattern::kElementwise;
  }

  const LoopSpace& space_;
  const Machine& machine_;
  const AxisSet all_;
  const bool must_finish_;
  const std::vector<Access> accesses_;
  std::vector<const Term*> reductions_;
  /// The reductions that must be finished in their rows.
  std::vector<const Term*> awaited_;
  Schedule schedule_;
};

}  // namespace

std::string_view to_string(Pattern pattern) {
  return std::array{"elementwise",           "rearrange", "reduce", "reduce-broadcast",
                    "row-and-column-reduce", "matmul",    "scatter"}[static_cast<size_t>(pattern)];
}

std::vector<size_t> Schedule::loop_order() const {
  std::vector<size_t> order = tiling.order;
  std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return !has_axis(swept, axis); });
  return order;
}

std::vector<size_t> Schedule::task_order(const LoopSpace& space) const {
  std::vector<size_t> order = only(task_axes(space), tiling.order);
  std::stable_partition(order.begin(), order.end(), [&](size_t axis) { return !has_axis(followed, axis); });
  return order;
}

Extent Schedule::block_count(const LoopSpace& space, AxisSet axes) const {
  Extent count = 1;
  for (const size_t axis : tiling.order) {
    if (has_axis(axes, axis) && block[axis] < kEndless) count = count * ceil_div(space.axes[axis], block[axis]);
  }
  return count;
}

std::variant<Schedule, Reason> choose_schedule(const LoopSpace& space, const Machine& machine, bool must_finish) {
  return Planner(space, machine, must_finish).plan();
}

std::string to_string(const Schedule& schedule) {
  std::string text = fmt::format("pattern {}\n", to_string(schedule.pattern));
  for (const size_t axis : schedule.loop_order()) {
    const int64_t block = schedule.block[axis];
    text += fmt::format("a{}: {}, tiles of {}{}{}{}\n", axis,
                        block < kEndless ? fmt::format("blocks of {}", block) : "one block", schedule.tiling.tile[axis],
                        has_axis(schedule.swept, axis) ? ", swept" : "",
                        has_axis(schedule.followed, axis) ? ", followed by tasks" : "",
                        has_axis(schedule.regrouped, axis) ? ", regrouped at each call" : "");
  }
  if (schedule.short_rows)
    text += fmt::format("for short rows, tiles of {}\n", fmt::join(schedule.short_rows->tiling.tile, " x "));
  if (schedule.is_braided) text += "rows read as separate streams\n";
  return text;
}

}  // namespace gkfuse
