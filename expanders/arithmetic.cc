#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

constexpr Attr<std::string> kFormat{"format", "data_format"};

Value square(Value x) { return x * x; }
Value reciprocal(Value x) { return 1 / x; }
Value rsqrt(Value x) { return 1 / sqrt(x); }
Value sqrt_grad(Value y, Value dy) { return dy / (y * 2); }

Values add_n(const Values& terms, const Attributes&) {
  Value total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return {total};
}

/// The gradients of an operator that picked `x` where `picked_x` holds, and `y` elsewhere.
Values route_gradient(Value picked_x, Value x, Value y, Value dout) {
  const Value zero = dout.builder().constant(dout.dtype(), 0);
  return {sum_to_shape(select(picked_x, dout, zero), x.shape()), sum_to_shape(select(picked_x, zero, dout), y.shape())};
}

Values maximum_grad(Value x, Value y, Value dout) { return route_gradient(x >= y, x, y, dout); }
Values minimum_grad(Value x, Value y, Value dout) { return route_gradient(x <= y, x, y, dout); }

Value reduce_mean(const Attributes& attrs, Value x) {
  const std::vector<bool> reduced = reduced_axes(attrs, x.rank());
  Ints axes;
  for (const int64_t axis : axis_range(0, x.rank())) {
    if (reduced[axis]) axes.push_back(axis);
  }
  return reshape(mean(x, axes), infer_types(definition(Op::kReduceSum), {x.type()}, attrs)[0].shape);
}

Values square_sum_all(Value x, Value y) { return {sum_to_shape(x * x, {}), sum_to_shape(y * y, {})}; }

Value elem_any(const Attributes& attrs, Value x) {
  const Value any = reduce(Op::kReduceAny, cast(x, DType::kBool), axis_range(0, x.rank()));
  return cast(reshape(any, {1}), attrs[attr::kDstType]);
}

/// The shape of a per-channel vector that broadcasts against `x`.
Shape channel_shape(const Attributes& attrs, Value x) {
  if (x.rank() < 2) throw BadInput("expected a rank of at least 2, found shape {}", to_string(x.shape()));
  if (attrs[kFormat].ends_with('C')) return {x.shape().back()};
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return shape;
}

Value bias_add(const Attributes& attrs, Value x, Value bias) {
  const Shape shape = channel_shape(attrs, x);
  require_shape(bias, {shape[0]}, "bias");
  return x + reshape(bias, shape);
}

Value bias_add_grad(const Attributes& attrs, Value dy) {
  const Shape shape = channel_shape(attrs, dy);
  return reshape(sum_to_shape(dy, shape), {shape[0]});
}

}  // namespace

std::vector<OpDef> arithmetic_ops() {
  const std::vector<AttrDef> format = {kFormat.or_else("NCHW")};
  return {
      {.name = "Square", .operands = {"x"}, .formula = formula(square)},
      {.name = "Reciprocal", .operands = {"x"}, .formula = formula(reciprocal)},
      {.name = "Rsqrt", .operands = {"x"}, .formula = formula(rsqrt)},
      {.name = "SqrtGrad", .operands = {"y", "dy"}, .formula = formula(sqrt_grad)},
      {.name = "AddN", .operands = {"terms..."}, .formula = add_n},
      {.name = "MaximumGrad", .operands = {"x", "y", "dout"}, .formula = formula(maximum_grad)},
      {.name = "MinimumGrad", .operands = {"x", "y", "dout"}, .formula = formula(minimum_grad)},
      {.name = "ReduceMean", .operands = {"x"}, .attrs = reduction_attrs(), .formula = formula(reduce_mean)},
      {.name = "SquareSumAll", .operands = {"x", "y"}, .formula = formula(square_sum_all)},
      {.name = "ElemAny",
       .operands = {"x"},
       .attrs = {attr::kDstType.or_else(DType::kFloat32)},
       .formula = formula(elem_any),
       .widens = false},
      {.name = "BiasAdd", .operands = {"x", "bias"}, .attrs = format, .formula = formula(bias_add)},
      {.name = "BiasAddGrad", .operands = {"dy"}, .attrs = format, .formula = formula(bias_add_grad)},
  };
}

}  // namespace gkfuse
