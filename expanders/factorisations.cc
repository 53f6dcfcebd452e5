// The forms of the Cholesky factorisation, and the determinant of a triangle.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr int64_t kUnset = -1;
/// CusCholeskyTrsm has no attribute for the side of its blocks.
constexpr int64_t kCusBlockSide = 128;

constexpr Attr<bool> kUpper{"upper"};
constexpr Attr<int64_t> kLower{"lower"};
constexpr Attr<bool> kClean{"clean"};
constexpr Attr<int64_t> kSplitDim{"split_dim"};
constexpr Attr<int64_t> kFillMode{"fill_mode"};

int64_t side_of(Value x) {
  const Shape shape = x.shape();
  if (shape.size() < 2 || shape.back() != shape.end()[-2])
    throw BadInput("expected square matrices, found shape {}", to_string(shape));
  return shape.back().value();
}

/// A short last block is completed with the identity.
Value diagonal_blocks(Value x, int64_t width) {
  if (width == 0 || width == kUnset) return x;
  if (width < 0) throw BadInput("expected 'split_dim' not to be negative, found {}", width);
  require_rank(x, 2, "x");
  const int64_t side = side_of(x);
  if (side <= width) return reshape(x, {1, side, side});
  const int64_t count = ceil_div(side, width);
  Value whole = pad_to(x, {count * width, count * width});
  if (side % width != 0) {
    const Value is_added = both(equal(above_diagonal(whole), 0), places_along(x.builder(), whole.shape(), 1) >= side);
    whole = select(is_added, x.builder().constant(x.dtype(), 1), whole);
  }
  const Value tiles = transpose(reshape(whole, {count, width, count, width}), {1, 3, 0, 2});
  return transpose(diagonal(reshape(tiles, {width, width, count * count}), count), {2, 0, 1});
}

Value factor(Value x, bool inverse) { return x.builder().emit(Op::kCholesky, {x}, {attr::kInverse(inverse)}); }

Value cholesky(const Attributes& attrs, Value x) {
  const bool is_public = attrs[kLower] == kUnset && attrs[kSplitDim] == kUnset;
  const bool is_lower = is_public ? !attrs[kUpper] : attrs[kLower] > 0;
  const Value blocks = diagonal_blocks(x, attrs[kSplitDim]);
  const Value result = is_lower ? factor(blocks, false) : transposed(factor(blocks, false));
  if (attrs[kClean]) return result;
  return select(is_lower ? above_diagonal(blocks) > 0 : above_diagonal(blocks) < 0, blocks, result);
}

Value cholesky_trsm(const Attributes& attrs, Value x) { return factor(diagonal_blocks(x, attrs[kSplitDim]), true); }

Value cus_cholesky_trsm(Value x) { return transposed(factor(diagonal_blocks(x, kCusBlockSide), true)); }

Value det_triangle(const Attributes& attrs, Value x) {
  const int64_t mode = attrs[kFillMode];
  if (mode != 0 && mode != 1) throw BadInput("expected 'fill_mode' to be 0 or 1, found {}", mode);
  const int64_t side = side_of(x);
  Shape flat = x.shape();
  flat.pop_back();
  flat.back() = Extent(side) * side;
  const Value is_stray = both(mode == 0 ? above_diagonal(x) > 0 : above_diagonal(x) < 0, !equal(x, 0));
  Builder& builder = x.builder();
  return select(builder.emit(Op::kReduceAny, {is_stray}, {attr::kAxes({-2, -1})}), builder.constant(x.dtype(), NAN),
                builder.emit(Op::kReduceProd, {diagonal(reshape(x, flat), side)}, {attr::kAxes({-1})}));
}

}  // namespace

std::vector<OpDef> factorisation_ops() {
  return {
      {.name = "Cholesky",
       .operands = {"x"},
       .attrs = {kUpper.or_else(false), kLower.or_else(kUnset), kClean.or_else(true), kSplitDim.or_else(kUnset)},
       .formula = formula(cholesky),
       .note = "As CholeskyFactor. With `lower` or `split_dim` it is THOR's, which is upper unless `lower` is true. "
               "`split_dim` takes diagonal blocks, and completes the last with the identity. Without `clean` the other "
               "triangle is that of x."},
      {.name = "CholeskyTrsm",
       .operands = {"x"},
       .attrs = {kSplitDim.or_else(0)},
       .formula = formula(cholesky_trsm),
       .note = "For each block a lower triangular Y, such that `Y^T Y` is its inverse."},
      {.name = "CusCholeskyTrsm",
       .operands = {"x"},
       .formula = formula(cus_cholesky_trsm),
       .note = "For each block of 128 an upper triangular Y, such that `Y Y^T` is its inverse."},
      {.name = "DetTriangle",
       .operands = {"x"},
       .attrs = {kFillMode.or_else(0)},
       .formula = formula(det_triangle),
       .note = "The mode is 0 for lower triangles and 1 for upper ones. A matrix that is not one gives NaN."},
  };
}

}  // namespace gkfuse
