// A task has one block of a scatter's result:
//
//     clear its sums, which are float64 for any float
//     for each index, if it names one of the block's rows: add to that row
//     round the sums, and write them
#include "schedule/cpu/scratch.h"
#include "schedule/halide/arithmetic.h"
#include "schedule/halide/block_copy.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

/// Halide counts iterations in 32 bits.
constexpr int64_t kLongestLoop = int64_t{1} << 30;

class ScatterTask {
 public:
  ScatterTask(const LoopNest& nest, const Block& block)
      : space_(nest.space),
        schedule_(nest.schedule),
        store_(space_.stores[0]),
        dtype_(space_.buffers[store_.buffer].dtype),
        rows_(space_.axes.size() - 1),
        columns_(store_.index.axes()),
        block_(block),
        sums_{scratch_name(0), running_type(dtype_), position(0), Shape(block.size())} {
    int64_t stride = 1;
    const std::vector<size_t> axes = only(~schedule_.swept, schedule_.tiling.order);
    for (auto axis = axes.rbegin(); axis != axes.rend(); stride *= schedule_.block[*axis++]) {
      sums_.strides[*axis] = stride;
      sums_.origin = sums_.origin - block[*axis].begin * position(stride);
    }
  }

  void emit(Scope& task) const {
    BlockCopy clearing = over_result();
    clearing.space.stores.clear();
    clearing.emit(task, [&](Scope& tile) {
      write_tile(tile, clearing.matrix, literal(Scalar::of(sums_.dtype, 0), lane_count(tile.lanes(clearing.axes))));
    });

    const std::vector<size_t> axes = only(schedule_.swept, schedule_.tiling.order);
    task.for_blocks(axes, Ints(block_.size(), kLongestLoop), block_, [&](Scope& outer, const Block& part) {
      outer.for_tiles(schedule_.tiling, axes, part, [&](Scope& index) { add_row(index); });
    });

    BlockCopy writing = over_result();
    writing.emit(task, [&](Scope& tile) {
      const Expr total = tile.bind(read_tile(tile, writing.matrix));
      write_tile(tile, address_of(tile, store_.buffer, writing.space.stores[0].index),
                 cast(tile, total, sums_.dtype, dtype_));
    });
  }

 private:
  static Expr cast(const Scope& scope, const Expr& value, DType from, DType to) {
    return from == to ? value : apply(scope.machine(), Op::kCast, {value}, from, to);
  }

  BlockCopy over_result() const {
    BlockCopy copy{space_,         std::vector<bool>(space_.terms.size()), columns_ | axis_bit(rows_), sums_, block_,
                   schedule_.block};
    Index& index = copy.space.stores[0].index;
    index.lookups.clear();
    index.strides[rows_] = space_.count(columns_);
    for (size_t axis = 0; axis < block_.size(); ++axis) {
      if (space_.axes[axis] == schedule_.block[axis]) copy.grain[axis] = 0;
    }
    return copy;
  }

  void add_row(Scope& scope) const {
    // A result of one row needs no index.
    const std::vector<Index::Lookup>& lookups = store_.index.lookups;
    const Expr row = lookups.empty() ? position(0) : value_of(scope, lookups[0].term, 0);
    Address to = sums_;
    to.origin = to.origin + row * position(std::exchange(to.strides[rows_], 0));
    Scope found(scope, schedule_.swept);
    found.for_tiles(schedule_.tiling, only(columns_, schedule_.tiling.order), block_, [&](Scope& tile) {
      const Expr term = tile.bind(cast(tile, value_of(tile, store_.value, columns_), dtype_, to.dtype));
      write_tile(tile, to, apply(tile.machine(), Op::kAdd, {tile.bind(read_tile(tile, to)), term}, to.dtype, to.dtype));
    });
    const Expr within = bits_as(Halide::UInt(64), row - block_[rows_].begin);
    scope.add(hl::IfThenElse::make(within < bits_as(Halide::UInt(64), block_[rows_].length), found.finish()));
  }

  const LoopSpace& space_;
  const Schedule& schedule_;
  const Store& store_;
  const DType dtype_;
  const size_t rows_;
  const AxisSet columns_;
  const Block& block_;
  Address sums_;
};

}  // namespace

void emit_scatter_task(const LoopNest& nest, Scope& task, const Block& block) { ScatterTask(nest, block).emit(task); }

}  // namespace gkfuse
