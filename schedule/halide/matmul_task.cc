// A task computes one block of the product [M, K] x [K, N]:
//
//     for each block of K:
//       pack the two operands into dense matrices       their producers run here
//       for each panel of columns, each few rows:       the register tile
//     write the outputs from the block of sums          the product's consumers run here
//
// Packing and writing are ordinary tiled loops, so a transpose, a window or a blocked layout costs the product nothing.
// The stage of a kernel leaves out those that its local tensors make needless.
#include <algorithm>
#include <bit>
#include <numeric>

#include "schedule/cpu/matmul.h"
#include "schedule/halide/conversion.h"
#include "schedule/halide/register_tile.h"
#include "schedule/halide/task.h"
#include "schedule/halide/terms.h"

namespace gkfuse {
namespace {

class MatmulTask {
 public:
  explicit MatmulTask(const LoopNest& nest)
      : space_(nest.space),
        machine_(nest.machine),
        schedule_(nest.schedule),
        own_(*schedule_.matmul()),
        product_id_(nest.product()),
        product_(space_.terms[product_id_]),
        element_(register_type(product_.dtype)),
        packing_(packing_of(nest)) {}

  void emit(Scope& task, Block block) const {
    const std::vector<size_t> k_axes = only(product_.reduced, schedule_.tiling.order);
    clear_last_rows(task, block);
    if (!own_.keeps_right)
      clear_last_panel(task, packed(packing_.right), length_of(own_.columns, block), packing_.block_k);
    if (own_.keeps_right && own_.reads_left_in_place) block[k_axes[0]].length = without_trailing_zeros(task, block);
    task.for_blocks(k_axes, schedule_.block, block, [&](Scope& scope, const Block& part) {
      if (!own_.reads_left_in_place) pack(scope, part, address(packing_.left, part), own_.rows, schedule_.block);
      if (!own_.keeps_right) pack(scope, part, address(packing_.right, part), own_.columns, schedule_.block);
      Expr is_first = hl::const_true();
      for (const size_t axis : k_axes) {
        if (space_.axes[axis] != schedule_.block[axis]) is_first = is_first && part[axis].number == position(0);
      }
      multiply(scope, part, scope.bind(is_first));
    });
    if (!own_.sums_in_place) write_outputs(task, block);
  }

  /// Panel after panel, each with all of K.
  void keep_right(Scope& scope) const {
    const size_t column_axis = std::countr_zero(own_.columns);
    const Extent& columns = space_.axes[column_axis];
    const Extent k = space_.count(product_.reduced);
    Block whole;
    Ints sizes;
    for (const Extent& extent : space_.axes) {
      whole.push_back({position(0), position(0), position(extent)});
      sizes.push_back(at_most(extent));
    }
    sizes[column_axis] = std::min<int64_t>(sizes[column_axis], packing_.tile_columns);
    const Matrix kept = right(whole);
    clear_last_panel(scope, kept, position(columns), k);
    scope.for_blocks(std::array{column_axis}, sizes, whole, [&](Scope& panel, const Block& part) {
      Address to{kept.buffer, product_.dtype, part[column_axis].begin * position(k - 1), Shape(sizes.size())};
      to.strides[column_axis] = 1;
      to.strides[std::countr_zero(product_.reduced)] = packing_.tile_columns;
      pack(panel, part, to, own_.columns, sizes);
    });
    if (own_.reads_left_in_place) note_finiteness(scope, ceil_div(columns, packing_.tile_columns) * k);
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

  Expr begin_of(AxisSet axis, const Block& block) const { return block[std::countr_zero(axis)].begin; }

  Matrix packed(const Packed& matrix) const { return {scratch_name(matrix.piece), position(0), matrix.pitch}; }

  Matrix local(BufferId buffer, const Index& index, AxisSet columns, const Block& block) const {
    const Extent& pitch = index.strides[std::countr_zero(own_.rows)];
    return {buffer_name(buffer), begin_of(own_.rows, block) * position(pitch) + begin_of(columns, block), pitch};
  }

  Matrix left(const Block& block) const {
    const Term& operand = space_.terms[matmul_operand(space_, product_, own_.rows)];
    if (own_.reads_left_in_place) return local(operand.buffer, operand.index, product_.reduced, block);
    Matrix matrix = packed(packing_.left);
    if (packing_.left.rows == product_.reduced) std::swap(matrix.row_stride, matrix.column_stride);
    return matrix;
  }

  Matrix right(const Block& block) const {
    if (!own_.keeps_right) return packed(packing_.right);
    const Matrix kept{scratch_name(packing_.right.piece), position(0), packing_.tile_columns,
                      space_.count(product_.reduced)};
    return {kept.buffer, kept.at(begin_of(product_.reduced, block), begin_of(own_.columns, block)), kept.row_stride,
            kept.column_stride};
  }

  Matrix sums(const Block& block) const {
    const Store& store = space_.stores[0];
    return own_.sums_in_place ? local(store.buffer, store.index, own_.columns, block) : packed(packing_.sums);
  }

  /// For loops that copy between a matrix and the tensors behind `accesses`, in blocks of `sizes`.
  Tiling tiling_for(const Address& matrix, AxisSet axes, std::vector<Access> accesses, const Ints& sizes) const {
    const Index index{0, matrix.strides, {}};
    int64_t heaviest = 2;
    for (const Access& access : accesses) heaviest = std::max(heaviest, access.bytes);
    accesses.push_back({&index, heaviest - 1});  // The tensors lead, because the matrix is in cache.
    Tiling tiling = choose_tiling(space_, axes, accesses, machine_, kMatmulVectors * machine_.lanes());
    for (const size_t axis : tiling.order) {
      if (space_.axes[axis] != sizes[axis]) tiling.tile[axis] = std::gcd(tiling.tile[axis], sizes[axis]);
    }
    return tiling;
  }

  void pack(Scope& scope, const Block& block, const Address& to, AxisSet own_axes, const Ints& sizes) const {
    const TermId operand = matmul_operand(space_, product_, own_axes);
    const AxisSet axes = space_.all_axes() & ~((own_.rows | own_.columns) & ~own_axes);
    const Tiling tiling = tiling_for(to, axes, accesses_of(space_, space_.needed_by({operand}), {}), sizes);
    scope.for_tiles(tiling, tiling.order, block,
                    [&](Scope& tile) { write_tile(tile, to, value_of(tile, operand, axes)); });
  }

  void write_outputs(Scope& task, const Block& block) const {
    std::vector<bool> is_product(space_.terms.size());
    is_product[product_id_] = true;
    std::vector<TermId> values;
    values.reserve(space_.stores.size());
    for (const Store& store : space_.stores) values.push_back(store.value);
    const Address from = address(packing_.sums, block);
    const std::vector<Access> accesses = accesses_of(space_, space_.needed_by(values, is_product), space_.stores);
    const Tiling tiling = tiling_for(from, product_.axes, accesses, schedule_.block);
    task.for_tiles(tiling, tiling.order, block, [&](Scope& tile) {
      tile.remember(product_id_, tile.bind(read_tile(tile, from)));
      emit_stores(tile, space_.stores);
    });
  }

  // Nothing reads the sums past a block's edge, but leftovers there are often subnormal, which makes an FMA very slow.

  void clear_last_panel(Scope& scope, const Matrix& matrix, const Expr& columns, const Extent& rows,
                        int width = 0) const {
    if (width == 0) width = packing_.tile_columns;
    const Expr ragged = scope.bind(Halide::mod_round_to_zero(columns, position(width)));
    scope.repeat(Halide::select(ragged == 0, position(0), position(rows)), [&](Scope& step, const Expr& row) {
      step.add(store(matrix.buffer, matrix.at(row, columns - ragged), hl::make_zero(element_.with_lanes(width))));
    });
  }

  void clear_last_rows(Scope& task, const Block& block) const {
    const Matrix matrix = left(block);
    const Expr rows = task.bind(length_of(own_.rows, block));
    if (matrix.row_stride == 1)
      return clear_last_panel(task, packed(packing_.left), rows, packing_.block_k, packing_.tile_rows);
    const Expr spare =
        task.bind(count_parts({.length = rows}, packing_.tile_rows) * position(packing_.tile_rows) - rows);
    const int width = packing_.tile_columns;
    const Extent k = own_.reads_left_in_place ? space_.count(product_.reduced) : packing_.block_k;
    task.repeat(spare, [&](Scope& line, const Expr& row) {
      line.repeat(position(ceil_div(k, width)), [&](Scope& step, const Expr& i) {
        step.add(store(matrix.buffer, matrix.at(rows + row, i * position(width)),
                       hl::make_zero(element_.with_lanes(width))));
      });
    });
  }

  /// Whether any of `count` vectors has a lane that is not zero.
  Expr any_nonzero(Scope& scope, const Expr& count, const std::function<Expr(const Expr& number)>& vector) const {
    const Halide::Type word = Halide::UInt(element_.bits());
    const int width = packing_.tile_columns;
    const std::string found = scope.allocate(word, width);
    const Expr so_far = load(found, word, run_of(position(0), width));
    scope.add(store(found, position(0), hl::make_zero(so_far.type())));
    scope.repeat(count, [&](Scope& step, const Expr& i) {
      step.add(store(found, position(0), so_far | bits_as(word, vector(i))));
    });
    // The sign of a zero does not count.
    return scope.bind(any_lane((so_far << 1) != 0));
  }

  void note_finiteness(Scope& scope, const Extent& vectors) const {
    const int width = packing_.tile_columns;
    const Expr has_other = any_nonzero(scope, position(vectors), [&](const Expr& i) {
      return load(scratch_name(packing_.right.piece), element_, run_of(i * position(width), width)) *
             hl::make_zero(element_.with_lanes(width));
    });
    scope.add(store(scratch_name(kFinitenessPiece), position(0), converted(Halide::UInt(8), !has_other)));
  }

  /// How much of K is left without the end along which the left operand is all zero, as attention's weights are where a
  /// mask hides the keys. Those terms add nothing, unless they meet a NaN or an infinity.
  Expr without_trailing_zeros(Scope& task, const Block& block) const {
    const Matrix matrix = left(block);
    const int width = packing_.tile_columns;
    const Expr k = position(space_.count(product_.reduced));
    const std::string rest = task.allocate(Halide::Int(64), 1);
    const Expr end = load(rest, Halide::Int(64), position(0));
    task.add(store(rest, position(0), k));
    const Expr is_finite = load(scratch_name(kFinitenessPiece), Halide::UInt(8), position(0)) != 0;
    const Expr steps =
        Halide::select(is_finite, Halide::div_round_to_zero(k - position(1), position(width)), position(0));
    task.repeat(steps, [&](Scope& step, const Expr& i) {
      Scope look(step, 0);
      const Expr first = look.bind(k - (i + position(1)) * position(width));
      const Expr has_other = any_nonzero(look, length_of(own_.rows, block), [&](const Expr& row) {
        return load(matrix.buffer, element_, run_of(matrix.at(row, first), width));
      });
      look.add(hl::IfThenElse::make(!has_other, store(rest, position(0), first)));
      step.add(hl::IfThenElse::make(end == k - i * position(width), look.finish()));
    });
    return task.bind(end);
  }

  void multiply(Scope& scope, const Block& block, const Expr& is_first) const {
    const auto tiles = [&](AxisSet axes, int size) { return count_parts({.length = length_of(axes, block)}, size); };
    const BlockProduct product{element_,
                               left(block),
                               right(block),
                               sums(block),
                               scope.bind(length_of(product_.reduced, block)),
                               space_.count(product_.reduced),
                               is_first};
    const int width = packing_.tile_columns;
    scope.repeat(tiles(own_.columns, width), [&](Scope& loop, const Expr& number) {
      const Expr column = loop.bind(number * position(width));
      Scope panel(loop, 0);
      panel.repeat(tiles(own_.rows, packing_.tile_rows), [&](Scope& tile, const Expr& row) {
        emit_register_tile(tile, product, packing_, row * position(packing_.tile_rows), column);
      });
      if (!own_.wanted_columns) return loop.add(panel.finish());
      const Expr flags = run_of(begin_of(own_.columns, block) + column, width);
      loop.add(hl::IfThenElse::make(any_lane(load(buffer_name(*own_.wanted_columns), Halide::UInt(8), flags) != 0),
                                    panel.finish()));
    });
  }

  const LoopSpace& space_;
  const Machine& machine_;
  const Schedule& schedule_;
  const MatmulSchedule& own_;
  const TermId product_id_;
  const Term& product_;
  const Halide::Type element_;
  const Packing packing_;
};

}  // namespace

void emit_matmul_task(const LoopNest& nest, Scope& task, const Block& block) { MatmulTask(nest).emit(task, block); }

void emit_kept_operand(const LoopNest& nest, Scope& scope) { MatmulTask(nest).keep_right(scope); }

}  // namespace gkfuse
