#include "schedule/halide/register_tile.h"

#include "schedule/halide/intrinsics.h"

namespace gkfuse {
namespace {

/// How many steps of K ahead a panel that has just been packed is prefetched from the second-level cache.
constexpr int64_t kPackedLead = 8;
/// Steps of K in one iteration. The loop's own instructions count where another thread shares the core.
constexpr int64_t kUnrolledSteps = 4;

void prefetch(Scope& scope, const Matrix& matrix, const Expr& start, int64_t count, Halide::Type element) {
  for (int64_t done = 0; done < count * element.bytes(); done += kCacheLineBytes) {
    const Expr bytes = start * position(element.bytes()) + position(done);
    scope.add(intrinsics::prefetch(byte_address(matrix.buffer, bytes), intrinsics::Cache::kFirstLevel));
  }
}

}  // namespace

void emit_register_tile(Scope& scope, const BlockProduct& product, const Packing& packing, const Expr& row,
                        const Expr& column) {
  const Halide::Type element = product.element;
  const Matrix& left = product.left;
  const Matrix& right = product.right;
  const Matrix& sums = product.sums;
  const int rows = packing.tile_rows;
  const int width = packing.tile_columns;
  const std::string registers = scope.allocate(element, rows * width);
  const auto slot = [&](int64_t y) { return position(y * width); };
  const auto running = [&](int y) { return load(registers, element, run_of(slot(y), width)); };
  const auto read = [&](const Matrix& matrix, const Expr& y, const Expr& x, int lanes) {
    return load(matrix.buffer, element, run_of(matrix.at(y, x), lanes));
  };

  const Expr zero = hl::make_zero(element.with_lanes(width));
  for (int y = 0; y < rows; ++y) {
    scope.add(store(registers, slot(y), zero));
    prefetch(scope, sums, sums.at(row + position(y), column), width, element);
  }
  const bool is_kept = right.column_stride != 1;
  const auto emit_step = [&](Scope& step, const Expr& k) {
    if (!is_kept) prefetch(step, right, right.at(k + position(kPackedLead), column), width, element);
    if (left.row_stride == 1)
      prefetch(step, left, left.at(row + position(rows - 1), k + position(kPackedLead)), 1, element);
    const Expr b = step.bind(read(right, k, column, width));
    for (int y = 0; y < rows; ++y) {
      const Expr a = splat(read(left, row + position(y), k, 1), width);
      step.add(store(registers, slot(y), intrinsics::fma(a, b, running(y))));
    }
  };
  const int64_t unrolled = is_kept ? kUnrolledSteps : 1;
  const Expr whole = scope.bind(Halide::div_round_to_zero(product.k, position(unrolled)));
  // A kept operand may lie beyond the core's caches. The tiles of one panel share out the prefetching of the next.
  const Expr turn = scope.bind(Halide::div_round_to_zero(row, position(rows)) & position(unrolled - 1));
  scope.repeat(whole, [&](Scope& steps, const Expr& i) {
    if (is_kept)
      prefetch(steps, right, right.at(i * position(unrolled) + turn, column + position(width)), width, element);
    for (int64_t step = 0; step < unrolled; ++step) emit_step(steps, i * position(unrolled) + position(step));
  });
  if (!product.whole_k.divided_by(unrolled)) {
    scope.repeat(product.k - whole * position(unrolled),
                 [&](Scope& step, const Expr& i) { emit_step(step, whole * position(unrolled) + i); });
  }
  for (int y = 0; y < rows; ++y) {
    const Expr own_row = row + position(y);
    const Expr total = hl::is_const_one(product.is_first)
                           ? running(y)
                           : branch(product.is_first, zero, read(sums, own_row, column, width)) + running(y);
    scope.add(store(sums.buffer, sums.at(own_row, column), total));
  }
}

}  // namespace gkfuse
