// Short formulas of arithmetic, means and biases.
#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

constexpr Attr<double> kTolerance{"tolerance"};

Value square(Value x) { return x * x; }
Value reciprocal(Value x) { return 1 / x; }
Value rsqrt(Value x) { return 1 / sqrt(x); }
Value sqrt_grad(Value y, Value dy) { return dy / (y * 2); }
Value rsqrt_grad(Value y, Value dy) { return -0.5 * (y * y * y) * dy; }
Value add_scaled(Value x, Value y, Value alpha) { return x + y * alpha; }
Value subtract_scaled(Value x, Value y, Value alpha) { return x - y * alpha; }
Value add_product(Value x, Value a, Value b, Value factor) { return x + a * b * factor; }
Value add_quotient(Value x, Value a, Value b, Value factor) { return x + a * factor / b; }
Value lerp(Value start, Value end, Value weight) { return start + (end - start) * weight; }
Value squared_difference(Value x, Value y) { return square(x - y); }
Value tangent(Value x) { return unary(Op::kSin, x) / unary(Op::kCos, x); }
Value sign(Value x) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); }
Value is_finite(Value x) { return !either(unary(Op::kIsNan, x), unary(Op::kIsInf, x)); }
Value masked_fill(Value x, Value mask, Value filler) { return select(mask, filler, x); }

Value nan_to_num(Value x, Value nan, Value highest, Value lowest) {
  return select(unary(Op::kIsNan, x), nan, select(unary(Op::kIsInf, x), select(x > 0, highest, lowest), x));
}

Value is_close(const Attributes& attrs, Value x, Value y) { return abs(x - y) < attrs[kTolerance]; }

Value true_divide(Value x, Value y) {
  return is_float(x.dtype()) ? x / y : cast(x, DType::kFloat32) / cast(y, DType::kFloat32);
}

/// dy / cosh(y), in a form that does not overflow.
Value asinh_grad(Value y, Value dy) {
  const Value small = exp(-abs(y));
  return dy * (2 * small / (1 + small * small));
}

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
  const Ints axes = reduced_axis_list(attrs, x.rank());
  return reshape(mean(x, axes), infer_types(definition(Op::kReduceSum), {x.type()}, attrs)[0].shape);
}

Values square_sum_all(Value x, Value y) { return {sum_to_shape(x * x, {}), sum_to_shape(y * y, {})}; }

Value elem_any(const Attributes& attrs, Value x) {
  const Value any = reduce(Op::kReduceAny, cast(x, DType::kBool), axis_range(0, x.rank()));
  return cast(reshape(any, {1}), attrs[attr::kDstType]);
}

Value bias_add(const Attributes& attrs, Value x, Value bias) {
  const Shape shape = channel_shape(x, attrs[kFormat]);
  require_shape(as_vector(bias), {shape[0]}, "bias");
  return x + reshape(bias, shape);
}

Value bias_add_grad(const Attributes& attrs, Value dy) {
  const Shape shape = channel_shape(dy, attrs[kFormat]);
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
      {.name = "RsqrtGrad", .operands = {"y", "dy"}, .formula = formula(rsqrt_grad)},
      {.name = "AsinhGrad", .operands = {"y", "dy"}, .formula = formula(asinh_grad)},
      {.name = "Tan", .aliases = {"scalar_tan"}, .operands = {"x"}, .formula = formula(tangent)},
      {.name = "ScalarDiv",
       .aliases = {"scalar_div"},
       .operands = {"x", "y"},
       .formula = formula(true_divide),
       .note = "Integers give float32."},
      {.name = "ApproximateEqual",
       .operands = {"x", "y"},
       .attrs = {kTolerance.or_else(1e-5)},
       .formula = formula(is_close),
       .note = "`abs(x - y) < tolerance`."},
      {.name = "AddExt", .operands = {"x", "y", "alpha"}, .formula = formula(add_scaled)},
      {.name = "SubExt", .operands = {"x", "y", "alpha"}, .formula = formula(subtract_scaled)},
      {.name = "ClampTensor", .operands = {"x", "min", "max"}, .formula = formula(clamp), .widens = false},
      {.name = "Sign", .operands = {"x"}, .formula = formula(sign), .widens = false},
      {.name = "IsFinite", .operands = {"x"}, .formula = formula(is_finite), .widens = false},
      {.name = "MaskedFill", .operands = {"x", "mask", "value"}, .formula = formula(masked_fill), .widens = false},
      {.name = "NanToNum",
       .operands = {"x", "nan", "posinf", "neginf"},
       .formula = formula(nan_to_num),
       .widens = false},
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
      {.name = "Addcmul", .operands = {"x", "a", "b", "value"}, .formula = formula(add_product)},
      {.name = "Addcdiv", .operands = {"x", "a", "b", "value"}, .formula = formula(add_quotient)},
      {.name = "Lerp", .operands = {"start", "end", "weight"}, .formula = formula(lerp)},
      {.name = "SquaredDifference", .operands = {"x", "y"}, .formula = formula(squared_difference)},
  };
}

}  // namespace gkfuse
