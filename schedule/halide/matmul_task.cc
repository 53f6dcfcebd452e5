// A task computes one block of the product:
//
//     for each block of the depth:
//       pack the two operands into dense matrices       their producers run here
//       for each panel of columns, each few rows:       the register tile
//     write the outputs from the block of sums          the product's consumers run here
//
// Packing and writing are ordinary tiled loops, so a transpose, a window or a blocked layout costs the product nothing.
#include <algorithm>
#include <numeric>

#include "schedule/cpu/matmul_schedule.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"
#include "schedule/halide/vector_math.h"

namespace gkfuse {
namespace {

constexpr int kCopyLanes = 2 * kVectorLanes;

/// A row-major matrix in scratch memory, whose rows and columns are each a set of axes.
struct Packed {
  std::string buffer;
  AxisSet rows;
  AxisSet columns;
  int64_t pitch;
};

class MatmulTask {
 public:
  MatmulTask(const Stage& stage, Scratch& scratch)
      : space_(stage.space),
        schedule_(stage.schedule),
        product_id_(stage.sweeps[0].reductions[0]),
        product_(space_.terms[product_id_]),
        panel_(kMatmulVectors * kVectorLanes * 4 / byte_size(product_.dtype)),
        tile_rows_(static_cast<int>(std::min<int64_t>(kMatmulRows, block_size(schedule_.rows)))),
        left_(make_matrix(scratch, schedule_.rows, product_.reduced)),
        right_(make_matrix(scratch, product_.reduced, schedule_.columns)),
        sums_(make_matrix(scratch, schedule_.rows, schedule_.columns)) {}

  void emit(Scope& task, const Block& block) {
    const std::vector<size_t> depth = only(product_.reduced, schedule_.tiling.order);
    task.for_blocks(depth, schedule_.block, block, [&](Scope& scope, const Block& part) {
      pack(scope, part, left_, schedule_.rows);
      pack(scope, part, right_, schedule_.columns);
      Expr is_first = hl::const_true();
      for (const size_t axis : depth) is_first = is_first && part[axis].number == position(0);
      multiply(scope, part, scope.bind(is_first));
    });

    std::vector<bool> is_product(space_.terms.size());
    is_product[product_id_] = true;
    std::vector<TermId> values;
    for (const Store& store : space_.stores) values.push_back(store.value);
    const Tiling tiling =
        tiling_for(sums_, product_.axes, accesses_of(space_, space_.needed_by(values, is_product), space_.stores));
    task.for_tiles(tiling, tiling.order, block, [&](Scope& tile) {
      const Address sums = address(sums_, block);
      tile.remember(product_id_, tile.bind(read_tile(tile, sums)));
      emit_stores(tile, space_.stores);
    });
  }

 private:
  int64_t block_size(AxisSet axes) const {
    int64_t size = 1;
    for (const size_t axis : only(axes, schedule_.tiling.order)) size *= schedule_.block[axis];
    return size;
  }

  Expr length_of(AxisSet axes, const Block& block) const {
    Expr length = position(1);
    for (const size_t axis : only(axes, schedule_.tiling.order)) length = length * block[axis].length;
    return length;
  }

  /// Register tiles may run past the block's edge into padding, whose sums nothing reads. The pitch is an odd number of
  /// panels, so that a column's elements do not all fall into one cache set.
  Packed make_matrix(Scratch& scratch, AxisSet rows, AxisSet columns) const {
    const int64_t pitch = (ceil_div(block_size(columns), panel_) | 1) * panel_;
    return {scratch.take(product_.dtype, round_up(block_size(rows), tile_rows_) * pitch), rows, columns, pitch};
  }

  Ints strides_of(const Packed& matrix) const {
    Ints strides(space_.axes.size());
    for (auto [axes, stride] : {std::pair(matrix.columns, int64_t{1}), std::pair(matrix.rows, matrix.pitch)}) {
      const std::vector<size_t> order = only(axes, schedule_.tiling.order);
      for (auto axis = order.rbegin(); axis != order.rend(); stride *= schedule_.block[*axis++])
        strides[*axis] = stride;
    }
    return strides;
  }

  Address address(const Packed& matrix, const Block& block) const {
    Address result{matrix.buffer, product_.dtype, position(0), strides_of(matrix)};
    for (size_t axis = 0; axis < block.size(); ++axis)
      result.origin = result.origin - block[axis].begin * position(result.strides[axis]);
    return result;
  }

  /// For loops that copy between `matrix` and the tensors behind `accesses`.
  Tiling tiling_for(const Packed& matrix, AxisSet axes, std::vector<Access> accesses) const {
    const Ints strides = strides_of(matrix);
    const Index index{0, {strides.begin(), strides.end()}, {}};
    int64_t heaviest = 2;
    for (const Access& access : accesses) heaviest = std::max(heaviest, access.bytes);
    accesses.push_back({&index, heaviest - 1});  // The tensors lead, because the matrix is in cache.
    Tiling tiling = choose_tiling(space_, axes, accesses, kCopyLanes);
    for (const size_t axis : tiling.order) {
      if (space_.axes[axis] != schedule_.block[axis])
        tiling.tile[axis] = std::gcd(tiling.tile[axis], schedule_.block[axis]);
    }
    return tiling;
  }

  void pack(Scope& scope, const Block& block, const Packed& matrix, AxisSet own_axes) const {
    const TermId operand = matmul_operand(space_, product_, own_axes);
    const AxisSet axes = space_.all_axes() & ~((schedule_.rows | schedule_.columns) & ~own_axes);
    const Tiling tiling = tiling_for(matrix, axes, accesses_of(space_, space_.needed_by({operand}), {}));
    scope.for_tiles(tiling, tiling.order, block,
                    [&](Scope& tile) { write_tile(tile, address(matrix, block), value_of(tile, operand, axes)); });
  }

  void multiply(Scope& scope, const Block& block, const Expr& is_first) const {
    const auto tiles = [&](AxisSet axes, int size) { return count_parts({.length = length_of(axes, block)}, size); };
    const Expr depth = scope.bind(length_of(product_.reduced, block));
    scope.repeat(tiles(schedule_.columns, panel_), [&](Scope& panel, const Expr& column) {
      panel.repeat(tiles(schedule_.rows, tile_rows_), [&](Scope& tile, const Expr& row) {
        register_tile(tile, row * position(tile_rows_), column * position(panel_), depth, is_first);
      });
    });
  }

  /// Sums one block of the depth from zero, so that rounding errors do not grow with the whole depth.
  void register_tile(Scope& scope, const Expr& row, const Expr& column, const Expr& depth, const Expr& is_first) const {
    const Halide::Type type = register_type(product_.dtype);
    const std::string registers = scope.allocate(type, tile_rows_ * panel_);
    const auto panel_at = [&](const std::string& buffer, const Expr& start) {
      return load(buffer, type, run_of(start, panel_));
    };
    const auto slot = [&](int64_t y) { return position(y * panel_); };
    const Expr zero = hl::make_zero(type.with_lanes(panel_));

    for (int y = 0; y < tile_rows_; ++y) scope.add(store(registers, slot(y), zero));
    scope.repeat(depth, [&](Scope& step, const Expr& k) {
      const Expr b = step.bind(panel_at(right_.buffer, k * position(right_.pitch) + column));
      for (int y = 0; y < tile_rows_; ++y) {
        const Expr a = splat(load(left_.buffer, type, (row + position(y)) * position(left_.pitch) + k), panel_);
        step.add(store(registers, slot(y), vector_math::fma(a, b, panel_at(registers, slot(y)))));
      }
    });
    for (int y = 0; y < tile_rows_; ++y) {
      const Expr start = (row + position(y)) * position(sums_.pitch) + column;
      scope.add(store(sums_.buffer, start,
                      branch(is_first, zero, panel_at(sums_.buffer, start)) + panel_at(registers, slot(y))));
    }
  }

  const LoopSpace& space_;
  const Schedule& schedule_;
  const TermId product_id_;
  const Term& product_;
  /// The columns of a register tile.
  const int panel_;
  const int tile_rows_;
  const Packed left_;
  const Packed right_;
  const Packed sums_;
};

}  // namespace

void emit_matmul_task(const Stage& stage, Scope& task, const Block& block, Scratch& scratch) {
  MatmulTask(stage, scratch).emit(task, block);
}

}  // namespace gkfuse
