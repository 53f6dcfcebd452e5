// Matrix products, with their transposes and biases.
#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kTransposeA{"transpose_a", "transpose_x1"};
constexpr Attr<bool> kTransposeB{"transpose_b", "transpose_x2"};
constexpr Attr<bool> kPackB{"pack_b"};

Value matrix(Value x, bool is_transposed) { return is_transposed || x.rank() < 2 ? transposed(x) : x; }

Values matmul(const Values& operands, const Attributes& attrs) {
  if (attrs[kPackB]) {
    throw Unsupported("with pack_b, b arrives packed in panels whose width the file does not record");
  }
  const Value a = matrix(operands[0], attrs[kTransposeA]);
  const Value b = matrix(operands[1], attrs[kTransposeB]);
  const bool is_outer_product = a.shape().back() == 1 && b.shape().end()[-2] == 1;
  const Value product = is_outer_product ? a * b : a.builder().emit(Op::kContract, {a, b});
  return {operands.size() == 3 ? product + operands[2] : product};
}

Values dense(const Values& operands, const Attributes&) {
  require_rank(operands[1], 2, "weight");
  const bool is_vector = operands[0].rank() == 1;
  Value y =
      contract(is_vector ? reshape(operands[0], {1, operands[0].shape()[0]}) : operands[0], transposed(operands[1]));
  if (is_vector) y = reshape(y, {y.shape()[1]});
  return {operands.size() == 3 ? y + operands[2] : y};
}

Value add_batched_product(Value x, Value a, Value b, Value beta, Value alpha) {
  require_rank(a, 3, "a");
  require_rank(b, 3, "b");
  require_shape(b, {a.shape()[0], a.shape()[2], b.shape()[2]}, "b");
  const Value product = contract(a, b);
  return broadcast_to(x * beta, product.shape()) + product * alpha;
}

}  // namespace

std::vector<OpDef> product_ops() {
  const std::vector<AttrDef> flags = {kTransposeA.or_else(false), kTransposeB.or_else(false), kPackB.or_else(false)};
  return {
      {.name = "MatMul", .operands = {"a", "b", "bias?"}, .attrs = flags, .formula = matmul},
      {.name = "BatchMatMul",
       .aliases = {"MatMulExt", "BatchMatMulExt"},
       .operands = {"a", "b", "bias?"},
       .attrs = flags,
       .formula = matmul},
      {.name = "Dense", .operands = {"x", "weight", "bias?"}, .formula = dense},
      {.name = "Baddbmm",
       .operands = {"x", "a", "b", "beta", "alpha"},
       .formula = formula(add_batched_product),
       .note = "`beta * x + alpha * (a @ b)`. A NaN in x reaches the result even if beta is 0."},
  };
}

}  // namespace gkfuse
