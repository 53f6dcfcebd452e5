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

#include "ir/memory.h"
#include "schedule/cpu/matmul.h"
#include "schedule/cpu/scratch.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/intrinsics.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

/// How many steps of the depth ahead a panel is prefetched from the second-level cache.
constexpr int64_t kPanelLead = 8;

class MatmulTask {
 public:
  explicit MatmulTask(const LoopNest& nest)
      : space_(nest.space),
        machine_(nest.machine),
        schedule_(nest.schedule),
        product_id_(nest.product()),
        product_(space_.terms[product_id_]),
        packing_(packing_of(nest)) {}

  void emit(Scope& task, const Block& block) {
    const std::vector<size_t> depth = only(product_.reduced, schedule_.tiling.order);
    clear_last_tile(task, block, packing_.left, schedule_.rows, packing_.tile_rows);
    clear_last_tile(task, block, packing_.right, schedule_.columns, packing_.tile_columns);
    task.for_blocks(depth, schedule_.block, block, [&](Scope& scope, const Block& part) {
      pack(scope, part, packing_.left, schedule_.rows);
      pack(scope, part, packing_.right, schedule_.columns);
      Expr is_first = hl::const_true();
      for (const size_t axis : depth) is_first = is_first && part[axis].number == position(0);
      multiply(scope, part, scope.bind(is_first));
    });

    std::vector<bool> is_product(space_.terms.size());
    is_product[product_id_] = true;
    std::vector<TermId> values;
    for (const Store& store : space_.stores) values.push_back(store.value);
    const Tiling tiling = tiling_for(packing_.sums, product_.axes,
                                     accesses_of(space_, space_.needed_by(values, is_product), space_.stores));
    task.for_tiles(tiling, tiling.order, block, [&](Scope& tile) {
      const Address sums = address(packing_.sums, block);
      tile.remember(product_id_, tile.bind(read_tile(tile, sums)));
      emit_stores(tile, space_.stores);
    });
  }

 private:
  Expr length_of(AxisSet axes, const Block& block) const {
    Expr length = position(1);
    for (const size_t axis : only(axes, schedule_.tiling.order)) length = length * block[axis].length;
    return length;
  }

  Shape strides_of(const Packed& matrix) const {
    Shape strides(space_.axes.size());
    for (auto [axes, stride] : {std::pair(matrix.columns, int64_t{1}), std::pair(matrix.rows, matrix.pitch)}) {
      const std::vector<size_t> order = only(axes, schedule_.tiling.order);
      for (auto axis = order.rbegin(); axis != order.rend(); stride *= schedule_.block[*axis++])
        strides[*axis] = stride;
    }
    return strides;
  }

  Address address(const Packed& matrix, const Block& block) const {
    Address result{scratch_name(matrix.piece), product_.dtype, position(0), strides_of(matrix)};
    for (size_t axis = 0; axis < block.size(); ++axis)
      result.origin = result.origin - block[axis].begin * position(result.strides[axis]);
    return result;
  }

  /// For loops that copy between `matrix` and the tensors behind `accesses`.
  Tiling tiling_for(const Packed& matrix, AxisSet axes, std::vector<Access> accesses) const {
    const Index index{0, strides_of(matrix), {}};
    int64_t heaviest = 2;
    for (const Access& access : accesses) heaviest = std::max(heaviest, access.bytes);
    accesses.push_back({&index, heaviest - 1});  // The tensors lead, because the matrix is in cache.
    Tiling tiling = choose_tiling(space_, axes, accesses, machine_, kMatmulVectors * machine_.lanes());
    for (const size_t axis : tiling.order) {
      if (space_.axes[axis] != schedule_.block[axis])
        tiling.tile[axis] = std::gcd(tiling.tile[axis], schedule_.block[axis]);
    }
    return tiling;
  }

  /// Nothing reads the sums past a block's edge, but leftovers there are often subnormal, which makes an FMA very slow.
  void clear_last_tile(Scope& task, const Block& block, const Packed& matrix, AxisSet own_axes, int tile) const {
    const Expr length = task.bind(length_of(own_axes, block));
    const Expr ragged = task.bind(Halide::mod_round_to_zero(length, position(tile)));
    const bool is_across = matrix.columns == own_axes;
    const int lanes = is_across ? tile : packing_.tile_columns;
    const Expr zero = hl::make_zero(register_type(product_.dtype).with_lanes(lanes));
    const int64_t steps = is_across ? packing_.depth : tile * matrix.pitch / lanes;
    task.repeat(Halide::select(ragged == 0, position(0), position(steps)), [&](Scope& step, const Expr& i) {
      const Expr first = length - ragged;
      const Expr start =
          is_across ? i * position(matrix.pitch) + first : first * position(matrix.pitch) + i * position(lanes);
      step.add(store(scratch_name(matrix.piece), start, zero));
    });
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
    scope.repeat(tiles(schedule_.columns, packing_.tile_columns), [&](Scope& panel, const Expr& column) {
      panel.repeat(tiles(schedule_.rows, packing_.tile_rows), [&](Scope& tile, const Expr& row) {
        register_tile(tile, row * position(packing_.tile_rows), column * position(packing_.tile_columns), depth,
                      is_first);
      });
    });
  }

  /// Sums one block of the depth from zero, so that rounding errors do not grow with the whole depth.
  void register_tile(Scope& scope, const Expr& row, const Expr& column, const Expr& depth, const Expr& is_first) const {
    const Halide::Type type = register_type(product_.dtype);
    const int rows = packing_.tile_rows;
    const int width = packing_.tile_columns;
    const std::string registers = scope.allocate(type, rows * width);
    const auto slot = [&](int64_t y) { return position(y * width); };
    const auto running = [&](int y) { return load(registers, type, run_of(slot(y), width)); };
    const auto at = [](const Packed& matrix, const Expr& y, const Expr& x) { return y * position(matrix.pitch) + x; };
    const auto read = [&](const Packed& matrix, const Expr& y, const Expr& x, int lanes) {
      return load(scratch_name(matrix.piece), type, run_of(at(matrix, y, x), lanes));
    };
    const auto prefetch = [&](Scope& where, const Packed& matrix, const Expr& y, const Expr& x, int64_t count) {
      for (int64_t done = 0; done < count * type.bytes(); done += kCacheLineBytes) {
        const Expr bytes = at(matrix, y, x) * position(type.bytes()) + position(done);
        where.add(
            intrinsics::prefetch(byte_address(scratch_name(matrix.piece), bytes), intrinsics::Cache::kFirstLevel));
      }
    };
    const bool is_left_transposed = packing_.left.rows == product_.reduced;
    const Expr zero = hl::make_zero(type.with_lanes(width));

    for (int y = 0; y < rows; ++y) {
      scope.add(store(registers, slot(y), zero));
      prefetch(scope, packing_.sums, row + position(y), column, width);
    }
    scope.repeat(depth, [&](Scope& step, const Expr& k) {
      prefetch(step, packing_.right, k + position(kPanelLead), column, width);
      if (is_left_transposed) prefetch(step, packing_.left, k + position(kPanelLead), row + position(rows - 1), 1);
      const Expr b = step.bind(read(packing_.right, k, column, width));
      for (int y = 0; y < rows; ++y) {
        const Expr own_row = row + position(y);
        const Expr a =
            splat(is_left_transposed ? read(packing_.left, k, own_row, 1) : read(packing_.left, own_row, k, 1), width);
        step.add(store(registers, slot(y), intrinsics::fma(a, b, running(y))));
      }
    });
    for (int y = 0; y < rows; ++y) {
      const Expr earlier = branch(is_first, zero, read(packing_.sums, row + position(y), column, width));
      scope.add(
          store(scratch_name(packing_.sums.piece), at(packing_.sums, row + position(y), column), earlier + running(y)));
    }
  }

  const LoopSpace& space_;
  const Machine& machine_;
  const Schedule& schedule_;
  const TermId product_id_;
  const Term& product_;
  const Packing packing_;
};

}  // namespace

void emit_matmul_task(const LoopNest& nest, Scope& task, const Block& block) { MatmulTask(nest).emit(task, block); }

}  // namespace gkfuse
