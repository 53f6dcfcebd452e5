// A task computes one block of the product [M, K] x [K, N]:
//
//     for each block of K:
//       pack the right operand                          its producers run here
//       for each strip of rows:
//         for each product that shares that operand:
//           pack the left operand                       and its producers here
//           for each few rows, each panel of columns:   the register tile
//         after the last block, write the outputs       the product's consumers run here
//
// Packing and writing are ordinary tiled loops, so a transpose, a window or a blocked layout costs the product nothing.
// Each is left out where the register tile can work in place.
#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/cpu/packing.h"
#include "schedule/cpu/product.h"
#include "schedule/halide/block_copy.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/epilogue.h"
#include "schedule/halide/register_tile.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"
#include "schedule/halide/zero_weights.h"

namespace gkfuse {
namespace {

using enum MatmulSchedule::Source;

/// How far ahead a right operand is prefetched: in steps of K if its panels share rows. If it is in place, in the next
/// block of K and by so many bytes besides, or rows of a round length would all meet in one set of the cache.
constexpr int64_t kPackedLead = 8;
constexpr int64_t kStreamedLead = 256;

Place start_of(const Address& address, const Block& block) {
  Expr at = address.origin;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    if (address.strides[axis] != 0) at = at + block[axis].begin * position(address.strides[axis]);
  }
  return {address.buffer, at};
}

class MatmulTask {
 public:
  explicit MatmulTask(const LoopNest& nest)
      : nest_(nest),
        space_(nest.space),
        schedule_(nest.schedule),
        own_(*schedule_.matmul()),
        product_(space_.terms[nest.product()]),
        panel_(register_type(product_.dtype).with_lanes(own_.tile_columns)),
        lanes_(product_lanes(nest.machine, product_)),
        packing_(packing_of(nest)),
        row_axes_(schedule_.spanned(own_.rows)),
        k_axes_(only(product_.reduced, schedule_.tiling.order)) {}

  void emit(Scope& task, Block block) {
    clear_statistics(task, nest_, block);
    if (own_.right == kPacked) clear_padding(task, block, points_in(schedule_.block, product_.reduced));
    if (skips_zeros()) {
      const Address weights = in_place(task, own_.left_term());
      block[k_axes_[0]].length =
          without_trailing_zeros(task, start_of(weights, block), row_stride(weights), length_of(own_.rows, block),
                                 space_.count(product_.reduced), panel_);
    }
    if (row_axes_.size() > 1) list_rows(task, block);
    task.for_blocks(k_axes_, schedule_.block, block, [&](Scope& outer, const Block& part) {
      if (own_.right == kPacked) pack_right(outer, part, grain_of(0));
      outer.for_blocks(cut_into_pieces(own_.rows), own_.piece, part,
                       [&](Scope& scope, const Block& strip) { emit_strip(scope, block, strip); });
    });
  }

  void keep_right(Scope& scope) const {
    Block whole;
    for (const Extent& extent : space_.axes) whole.push_back({position(0), position(0), position(extent)});
    const Extent k = space_.count(product_.reduced);
    clear_padding(scope, whole, k);
    pack_right(scope, whole, Ints(whole.size()));
    if (skips_zeros()) {
      note_finiteness(scope, scratch_name(packing_.right.piece), panel_,
                      ceil_div(space_.count(own_.columns), own_.tile_columns) * k);
    }
  }

 private:
  bool skips_zeros() const { return own_.keeps_right() && own_.left == kInPlace; }

  Expr length_of(AxisSet axes, const Block& block) const {
    Expr length = position(1);
    for (const size_t axis : schedule_.spanned(axes)) length = length * block[axis].length;
    return length;
  }

  std::vector<size_t> cut_into_pieces(AxisSet axes) const {
    std::vector<size_t> cut = only(axes, schedule_.tiling.order);
    std::erase_if(cut, [&](size_t axis) { return own_.piece[axis] >= schedule_.block[axis]; });
    return cut;
  }

  /// For the loops over a block, or over a piece of it along these axes.
  Ints grain_of(AxisSet cut) const {
    Ints grain(space_.axes.size());
    for (size_t axis = 0; axis < grain.size(); ++axis) {
      if (space_.axes[axis] != schedule_.block[axis]) grain[axis] = schedule_.block[axis];
    }
    for (const size_t axis : cut_into_pieces(cut)) grain[axis] = std::gcd(grain[axis], own_.piece[axis]);
    return grain;
  }

  /// The copy of a block.
  Address in_scratch(const Packed& matrix, const Block& block) const {
    Address address{scratch_name(matrix.piece), product_.dtype, position(0), matrix.strides};
    address.origin = position(0) - start_of(address, block).position;
    return address;
  }

  Address in_place(Scope& scope, TermId operand) const {
    return address_of(scope, space_.terms[operand].buffer, space_.terms[operand].index);
  }

  Address left_of(Scope& scope, TermId left, const Block& strip) const {
    return own_.left == kInPlace ? in_place(scope, left) : in_scratch(packing_.left, strip);
  }

  Address right_of(Scope& scope, const Block& part) const {
    if (own_.right == kInPlace) return in_place(scope, own_.right_term);
    Address copy = in_scratch(packing_.right, part);
    if (own_.keeps_right()) copy.origin = position(0);
    return copy;
  }

  Extent row_stride(const Address& address) const { return row_axes_.empty() ? 0 : address.strides[row_axes_.back()]; }

  /// What to add to a position in the right operand's copy, for a column that is not in the first panel.
  Expr to_panel(const Expr& column) const {
    return Halide::div_round_to_zero(column, position(own_.tile_columns)) *
           position(packing_.panel_stride - own_.tile_columns);
  }

  void pack_right(Scope& scope, const Block& block, const Ints& grain) const {
    BlockCopy copy{space_,
                   space_.needed_by({own_.right_term}),
                   space_.all_axes() & ~own_.rows,
                   in_scratch(packing_.right, block),
                   block,
                   grain};
    copy.space.stores.clear();
    const size_t axis = only(own_.columns, schedule_.tiling.order).back();
    if (packing_.has_panels) copy.grain[axis] = own_.tile_columns;
    copy.emit(scope, [&](Scope& tile) {
      Address to = copy.matrix;
      if (packing_.has_panels) to.origin = to.origin + to_panel(tile.start(axis) - block[axis].begin);
      write_tile(tile, to, value_of(tile, own_.right_term, copy.axes));
    });
  }

  void pack_left(Scope& scope, TermId left, const Block& strip) const {
    BlockCopy copy{space_,
                   space_.needed_by({left}),
                   space_.all_axes() & ~(own_.is_depthwise ? 0 : own_.columns),
                   in_scratch(packing_.left, strip),
                   strip,
                   grain_of(own_.rows)};
    copy.space.stores.clear();
    for (const Overlap& window : own_.windows) copy.fold(window);
    copy.emit(scope, [&](Scope& tile) { write_tile(tile, copy.matrix, value_of(tile, left, copy.axes)); });
  }

  /// Nothing reads the sums past the last column, but leftovers there are often subnormal, which makes an FMA very
  /// slow.
  void clear_padding(Scope& scope, const Block& block, const Extent& steps) const {
    if (has_whole_tiles(space_, schedule_, own_.columns, own_.tile_columns)) return;
    const Expr columns = length_of(own_.columns, block);
    const Expr ragged = scope.bind(Halide::mod_round_to_zero(columns, position(own_.tile_columns)));
    const auto clear = [&](const Packed& matrix, const Expr& first, const Extent& count, int64_t pitch) {
      scope.repeat(Halide::select(ragged == 0, position(0), position(count)), [&](Scope& step, const Expr& i) {
        step.add(store(scratch_name(matrix.piece), first + i * position(pitch), hl::make_zero(panel_)));
      });
    };
    clear(packing_.right, scope.bind(columns - ragged + to_panel(columns)), steps, packing_.right.pitch);
    if (own_.is_depthwise)
      clear(packing_.left, position(0), packing_.left.size.value() / own_.tile_columns, own_.tile_columns);
  }

  /// Rows that span several axes are not evenly spaced, so a table says how far each lies from the first.
  void list_rows(Scope& task, const Block& block) {
    row_table_ = task.allocate(Halide::Int(64), static_cast<int>(points_in(schedule_.block, own_.rows)));
    const Shape strides = left_of(task, own_.left_term(), block).strides;
    task.for_blocks(row_axes_, Ints(block.size(), 1), block, [&](Scope& scope, const Block& row) {
      Expr number = position(0);
      Expr offset = position(0);
      for (const size_t axis : row_axes_) {
        number = number * position(schedule_.block[axis]) + row[axis].number;
        offset = offset + row[axis].number * position(strides[axis]);
      }
      scope.add(store(row_table_, number, offset));
    });
  }

  /// A ragged tile repeats the last row.
  std::vector<Place> rows_from(Scope& scope, const Address& left, const Block& run, const Expr& first) const {
    const Place start = start_of(left, run);
    const Expr origin = scope.bind(start.position);
    const bool is_whole = has_whole_tiles(space_, schedule_, own_.rows, own_.tile_rows);
    std::vector<Place> rows;
    for (int y = 0; y < own_.tile_rows; ++y) {
      Expr row = first + position(y);
      if (!is_whole && y > 0) row = Halide::min(row, length_of(own_.rows, run) - position(1));
      const Expr offset =
          row_axes_.size() > 1 ? load(row_table_, Halide::Int(64), row) : row * position(row_stride(left));
      rows.push_back({start.buffer, scope.bind(origin + offset)});
    }
    return rows;
  }

  /// What all the tiles of one run of K have in common.
  RegisterTile tile_for(Scope& scope, const Address& left, const Address& right, const Block& run) const {
    RegisterTile tile{.vector = panel_.with_lanes(lanes_), .vectors = own_.tile_columns / lanes_};
    Expr is_first = hl::const_true();
    for (const size_t axis : k_axes_) {
      const int64_t piece = own_.piece[axis];
      const bool is_even = space_.axes[axis].is_static() && !skips_zeros();
      tile.loops.push_back({run[axis].length, is_even ? std::gcd(space_.axes[axis].value(), piece) : 1,
                            left.strides[axis], right.strides[axis]});
      if (space_.axes[axis] != piece) is_first = is_first && run[axis].begin == position(0);
    }
    tile.is_first = scope.bind(is_first);
    tile.is_depthwise = own_.is_depthwise;
    if (own_.right == kInPlace)
      tile.right_lead = right.strides[k_axes_.back()] * kStreamedSteps + kStreamedLead / panel_.bytes();
    if (packing_.has_rows) tile.right_lead = kPackedLead * packing_.right.pitch;
    return tile;
  }

  /// A kept operand may lie beyond the core's caches. The tiles of one panel share out the prefetching of the next.
  void prefetch_next_panel(RegisterTile& tile, const Expr& row_number) const {
    tile.look_ahead = [this, row_number, panel = tile.right](Scope& steps, const Expr& i) {
      const Expr unrolled = position(RegisterTile::kUnrolledSteps);
      const Expr step = i * unrolled + (row_number & (unrolled - position(1)));
      const Expr ahead = position(packing_.panel_stride) + step * position(own_.tile_columns);
      prefetch_near(steps, {panel.buffer, panel.position + ahead}, panel_.element_of(), own_.tile_columns);
    };
  }

  void emit_tile(Scope& scope, const Address& left, const Address& sums, const Block& part, const Block& run,
                 const Expr& row_number, const Expr& panel_number) const {
    const Address right = right_of(scope, part);
    const Expr row = row_number * position(own_.tile_rows);
    const Expr column = scope.bind(panel_number * position(own_.tile_columns));
    const Expr first_column = run[std::countr_zero(own_.columns)].begin;
    RegisterTile tile = tile_for(scope, left, right, run);
    tile.rows = rows_from(scope, left, run, row);
    const Expr panel = column + to_panel(own_.keeps_right() ? first_column + column : column);
    tile.right = {right.buffer, scope.bind(start_of(right, run).position + panel)};
    tile.sums_pitch = row_stride(sums);
    tile.sums = {sums.buffer, scope.bind(start_of(sums, run).position + row * position(tile.sums_pitch) + column)};
    if (own_.keeps_right()) prefetch_next_panel(tile, row_number);
    if (own_.right != kInPlace || has_whole_tiles(space_, schedule_, own_.columns, own_.tile_columns))
      return tile.emit(scope);
    const Expr rest = scope.bind(converted(Halide::Int(32), length_of(own_.columns, run) - column));
    Scope whole(scope, 0);
    Scope ragged(scope, 0);
    tile.emit(whole);
    tile.right_columns = rest;
    tile.emit(ragged);
    scope.add(hl::IfThenElse::make(rest >= own_.tile_columns, whole.finish(), ragged.finish()));
  }

  void multiply(Scope& scope, const Address& left, const Address& sums, const Block& strip) const {
    const Expr row_tiles = scope.bind(count_parts({.length = length_of(own_.rows, strip)}, own_.tile_rows));
    const Expr panels = scope.bind(count_parts({.length = length_of(own_.columns, strip)}, own_.tile_columns));
    if (!own_.keeps_right() && !own_.wanted_columns) {
      // A few rows stay in the first-level cache while the panels pass by.
      return scope.repeat(row_tiles, [&](Scope& rows, const Expr& y) {
        rows.for_blocks(cut_into_pieces(product_.reduced), own_.piece, strip, [&](Scope& outer, const Block& run) {
          outer.repeat(panels, [&](Scope& tile, const Expr& x) { emit_tile(tile, left, sums, strip, run, y, x); });
        });
      });
    }
    // A stage has few rows and may skip a panel, so there it is the panel that stays.
    scope.repeat(panels, [&](Scope& loop, const Expr& x) {
      Scope panel(loop, 0);
      panel.for_blocks(cut_into_pieces(product_.reduced), own_.piece, strip, [&](Scope& outer, const Block& run) {
        outer.repeat(row_tiles, [&](Scope& tile, const Expr& y) { emit_tile(tile, left, sums, strip, run, y, x); });
      });
      if (!own_.wanted_columns) return loop.add(panel.finish());
      const Expr flags =
          run_of(strip[std::countr_zero(own_.columns)].begin + x * position(own_.tile_columns), own_.tile_columns);
      loop.add(hl::IfThenElse::make(any_lane(load(buffer_name(*own_.wanted_columns), Halide::UInt(8), flags) != 0),
                                    panel.finish()));
    });
  }

  Address sums_of(Scope& scope, size_t which, const Block& block, const Block& strip) const {
    if (own_.sums_in_place) {
      const Store& store = *std::ranges::find(space_.stores, own_.products[which].sums, &Store::value);
      return address_of(scope, store.buffer, store.index);
    }
    Address sums = in_scratch(packing_.sums, packing_.sums_one_strip ? strip : block);
    sums.origin = sums.origin + position(packing_.sums.size * static_cast<int64_t>(which));
    return sums;
  }

  void emit_strip(Scope& scope, const Block& block, const Block& strip) const {
    FinishedStrip finished{nest_, {}, strip, grain_of(own_.rows)};
    for (size_t which = 0; which < own_.products.size(); ++which) {
      const TermId left = own_.products[which].left_term;
      if (own_.left == kPacked) pack_left(scope, left, strip);
      finished.sums.push_back(sums_of(scope, which, block, strip));
      multiply(scope, left_of(scope, left, strip), finished.sums.back(), strip);
    }
    if (own_.sums_in_place) return;
    Scope epilogue(scope, 0);
    add_to_statistics(epilogue, finished, block);
    write_outputs(epilogue, finished);
    if (packing_.sums_one_strip) return scope.add(epilogue.finish());
    Expr is_last = hl::const_true();
    for (const size_t axis : k_axes_) is_last = is_last && strip[axis].begin + strip[axis].length == block[axis].length;
    scope.add(hl::IfThenElse::make(is_last, epilogue.finish()));
  }

  const LoopNest& nest_;
  const LoopSpace& space_;
  const Schedule& schedule_;
  const MatmulSchedule& own_;
  const Term& product_;
  const Halide::Type panel_;
  const int lanes_;
  const Packing packing_;
  const std::vector<size_t> row_axes_;
  const std::vector<size_t> k_axes_;
  std::string row_table_;
};

}  // namespace

void emit_matmul_task(const LoopNest& nest, Scope& task, const Block& block) { MatmulTask(nest).emit(task, block); }

void emit_kept_operand(const LoopNest& nest, Scope& scope) { MatmulTask(nest).keep_right(scope); }

}  // namespace gkfuse
