// The products and block operators of the THOR optimizer. Its factorisations and im2cols have files of their own.
#include <algorithm>

#include "expanders/blocks.h"
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kTransposeA{"transpose_a"};
constexpr Attr<bool> kTransposeB{"transpose_b"};
constexpr Attr<Ints> kOriginShape{"origin_shape"};
constexpr Attr<int64_t> kSplitDim{"split_dim"};

/// The shape in which CusFusedAbsMax1 passes its partial maxima on.
constexpr int64_t kParts = 32;
constexpr int64_t kCopies = 64;

Value cube(const Attributes& attrs, Value a, Value b) {
  require_rank(a, 2, "a");
  require_rank(b, 2, "b");
  return contract(attrs[kTransposeA] ? transposed(a) : a, attrs[kTransposeB] ? transposed(b) : b);
}

/// A square factor of `side`, which may come as the plain tensor of its FRACTAL_NZ tiles.
Value factor_of(Value x, const Extent& side) {
  const TensorType type{x.dtype(), {side, side}, Layout::kFractalNZ};
  if (x.rank() != 2 && x.shape() == type.stored_shape()) return unblock(reshape(x, type.shape, type.layout));
  require_shape(x, type.shape, "the factor");
  return x;
}

/// Filters [F, C, h, w] act as the matrix that FRACTAL_Z makes of them: a row for each, of [C1, h, w, 16].
template <typename Function>
Value as_matrix(Value x, Function function) {
  if (x.rank() == 2) return function(x);
  require_rank(x, 4, "the gradient");
  const Blocking blocking({DType::kFloat16, x.shape(), Layout::kNC1HWC0});
  const Value pieces = logical_to_pieces(x, blocking);
  const Value result = function(reshape(pieces, resolve_reshape({x.shape()[0], -1}, pieces.shape())));
  return pieces_to_logical(reshape(result, pieces.shape()), blocking, x.shape());
}

Values multiply_left(const Values& operands, const Attributes&) {
  const Value factor = operands[0];
  Value product = as_matrix(cast(operands[1], factor.dtype()),
                            [&](Value matrix) { return contract(factor_of(factor, matrix.shape()[0]), matrix); });
  if (operands.size() == 3) product = product + cast(operands[2], product.dtype());
  return {cast(product, factor.dtype())};
}

Value multiply_right(Value x, Value factor, Value scale) {
  const Value product =
      as_matrix(x, [&](Value matrix) { return contract(matrix, factor_of(factor, matrix.shape()[1])); });
  return product * cast(reshape(scale, {}), product.dtype());
}

Value batch_matmul(Value a, Value b) {
  require_rank(a, 3, "a");
  require_rank(b, 3, "b");
  return contract(a, transposed(b));
}

Value matrix_combine(Value x) {
  require_rank(x, 3, "x");
  const Shape s = x.shape();
  const Shape whole = {s[0], s[1], s[0], s[2]};
  const Value is_on_diagonal = equal(places_along(x.builder(), whole, 0), places_along(x.builder(), whole, 2));
  return reshape(keep_where(is_on_diagonal, reshape(x, {s[0], s[1], 1, s[2]})), {s[0] * s[1], s[0] * s[2]});
}

Value abs_max(const Attributes& attrs, Value x) {
  const Shape s = x.shape();
  if (s.size() == 2) return reshape(reduce(Op::kReduceMax, crop(x, {0, 0}, {s[0], 1}), {0}), {1});
  require_rank(x, 3, "x");
  const Ints& origin = attrs[kOriginShape];
  if (origin.size() != 2) throw BadInput("expected 'origin_shape' to have two entries");
  Value sizes = abs(x);
  for (const size_t axis : {1, 2}) {
    if (origin[axis - 1] < 0) continue;
    const Value place = places_along(x.builder(), s, 0) * s[axis].value() + places_along(x.builder(), s, axis);
    sizes = keep_where(place < origin[axis - 1], sizes);
  }
  const int64_t count = element_count(s).value();
  const Value dealt =
      reshape(pad_to(reshape(sizes, {count}), {round_up(count, kParts)}), {kParts, ceil_div(count, kParts)});
  return broadcast_to(reduce(Op::kReduceMax, dealt, {1}), {kParts, kCopies});
}

Value update_gradient(const Attributes& attrs, Value left, Value gradient, Value right) {
  require_rank(gradient, 2, "x2");
  const Ints s = static_shape(gradient.shape());
  const int64_t height = std::clamp<int64_t>(s[0], 1, positive(attrs, kSplitDim));
  const int64_t width = std::clamp<int64_t>(s[1], 1, attrs[kSplitDim]);
  const int64_t rows = ceil_div(s[0], height);
  const int64_t columns = ceil_div(s[1], width);
  require_shape(left, {rows, height, height}, "x1");
  require_shape(right, {rows, columns, width, width}, "x3");
  const Shape padded = {rows * height, columns * width};
  const Value bands = contract(left, reshape(pad_to(gradient, padded), {rows, height, padded[1]}));
  const Value tiles = contract(transpose(reshape(bands, {rows, height, columns, width}), {0, 2, 1, 3}), right);
  return crop(reshape(transpose(tiles, {0, 2, 1, 3}), padded), {0, 0}, gradient.shape());
}

}  // namespace

std::vector<OpDef> thor_ops() {
  const std::string left = "The whole product `factor x`, with x and the result in the factor's type.";
  const std::string right = "The whole product `x factor`, times the scale, in float32.";
  return {
      {.name = "CusMatMulCube",
       .operands = {"a", "b"},
       .attrs = {kTransposeA.or_else(false), kTransposeB.or_else(false)},
       .formula = formula(cube),
       .widens = false,
       .note = "Half-precision operands give float32."},
      {.name = "CusMatMulCubeDenseLeft",
       .operands = {"factor", "x", "bias?"},
       .formula = multiply_left,
       .widens = false,
       .note = left + " Here and in its three relatives, the factor may be a plain tensor of FRACTAL_NZ tiles, and x "
                      "may be filters, which act as their FRACTAL_Z matrix."},
      {.name = "CusMatMulCubeFraczLeftCast",
       .operands = {"factor", "x"},
       .formula = multiply_left,
       .widens = false,
       .note = left},
      {.name = "CusMatMulCubeDenseRight",
       .operands = {"x", "factor", "scale"},
       .formula = formula(multiply_right),
       .widens = false,
       .note = right},
      {.name = "CusMatMulCubeFraczRightMul",
       .operands = {"x", "factor", "scale"},
       .formula = formula(multiply_right),
       .widens = false,
       .note = right},
      {.name = "CusBatchMatMul", .operands = {"a", "b"}, .formula = formula(batch_matmul), .note = "`a b^T`."},
      {.name = "CusMatrixCombine",
       .operands = {"x"},
       .formula = formula(matrix_combine),
       .widens = false,
       .note = "The blocks on the diagonal of one matrix, among zeros."},
      {.name = "CusFusedAbsMax1",
       .operands = {"x"},
       .attrs = {kOriginShape.or_else({-1, -1})},
       .formula = formula(abs_max),
       .widens = false,
       .note = "Diagonal blocks give `[32, 64]`, where each row holds the largest magnitude of one 32nd. What lies "
               "beyond `origin_shape` is skipped. A matrix gives the maximum of its first column."},
      {.name = "UpdateThorGradient",
       .operands = {"x1", "x2", "x3"},
       .attrs = {kSplitDim.or_else(1)},
       .formula = formula(update_gradient),
       .note = "`x1[p] x2[p, q] x3[p, q]` for each tile of x2."},
  };
}

}  // namespace gkfuse
