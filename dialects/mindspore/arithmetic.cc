// Elementwise operators and reductions. Where MindSpore's CPU kernel departs from gkfuse's rules, so does its rule.
#include <cmath>
#include <limits>

#include "dialects/mindspore/rules.h"
#include "expanders/formula.h"

namespace gkfuse::mindspore {
namespace {

using Parameters = std::vector<std::string>;

/// Computes in the type of its result, whatever its first `count` arguments have.
Rule promoting(const std::string& op, size_t count, Parameters parameters, const std::string& on_cpu = "") {
  return {op, std::move(parameters), [=](const Arguments& a) {
            return a.apply(a.is_on_cpu() && !on_cpu.empty() ? on_cpu : op, a.promoted(count));
          }};
}

Rule binary_rule(const std::string& op, const std::string& on_cpu = "") { return promoting(op, 2, {"x", "y"}, on_cpu); }

Rule scaled(const std::string& op) {
  return {op, {"x", "y", "alpha"}, [=](const Arguments& a) {
            const Item alpha = a["alpha"];
            const bool is_plain = alpha.is_none() || alpha == Item{Extent(1)} || alpha == Item{1.0};
            return is_plain ? a.apply(op, a.promoted(2)) : a.apply(op + "Ext", a.promoted(3));
          }};
}

/// On the CPU a zero divisor has no sign, and an integer over it is the end of its type's range.
Values guarded(const Arguments& a, const Values& operands, Value quotient) {
  const Value x = operands[0];
  const auto number = [&](double value) { return a.builder().constant(x.dtype(), value); };
  const Value pole = is_float(x.dtype()) ? a.apply("GuardedDiv", operands)[0]
                                         : select(x > 0, number(INFINITY), keep_where(x < 0, number(-INFINITY)));
  return {select(equal(operands[1], 0), pole, quotient)};
}

Values divide(const Arguments& a) {
  const Values operands = a.promoted(2);
  if (!a.is_on_cpu()) return {operands[0] / operands[1]};
  return is_float(a.result_dtype()) ? a.apply("GuardedDiv", operands) : guarded(a, operands, operands[0] / operands[1]);
}

Values add_quotient(const Arguments& a) {
  const Values operands = a.promoted(4);
  if (!a.is_on_cpu()) return a.apply("Addcdiv", operands);
  return {operands[0] + a.apply("GuardedDiv", {operands[1] * operands[3], operands[2]})[0]};
}

/// The CPU computes in float64, even for int64.
Values floor_divide(const Arguments& a) {
  const Values operands = a.promoted(2);
  if (!a.is_on_cpu()) return a.apply("FloorDiv", operands);
  const Value quotient = floor(cast(operands[0], DType::kFloat64) / cast(operands[1], DType::kFloat64));
  return guarded(a, operands, a.converted(quotient, a.result_dtype()));
}

/// The CPU computes in float64 here too, and takes a tiny remainder for one of the right sign.
Values floor_remainder(const Arguments& a) {
  constexpr double kTiny = 1e-9;
  const Values operands = a.promoted(2);
  if (!a.is_on_cpu()) return a.apply("FloorMod", operands);
  const Value x = cast(operands[0], DType::kFloat64);
  const Value y = cast(operands[1], DType::kFloat64);
  const Value rest = x - floor(x / y) * y;
  const Value has_other_sign = both(abs(rest) > kTiny, binary(Op::kNotEqual, rest < 0, y < 0));
  return {a.converted(select(has_other_sign, rest + y, rest), a.result_dtype())};
}

Values divide_with_rounding(const Arguments& a) {
  const Item mode = a.named("rounding_mode");
  if (mode == Item{std::string("floor")}) return floor_divide(a);
  if (!mode.is_none() && mode != Item{std::string("trunc")})
    throw BadInput("expected the rounding_mode trunc or floor, found '{}'", to_string(mode));
  if (a.is_on_cpu() && !mode.is_none() && !is_float(a.result_dtype())) {  // It divides in float32.
    Values operands = a.promoted(2);
    for (Value& operand : operands) operand = cast(operand, DType::kFloat32);
    return {a.converted(a.apply("GuardedDiv", operands)[0], a.result_dtype())};
  }
  const Value quotient = divide(a)[0];
  return {mode.is_none() || !is_float(quotient.dtype()) ? quotient : unary(Op::kTrunc, quotient)};
}

Values clamp_rule(const Arguments& a) {
  Value x = a.promoted(1)[0];
  if (!a["min"].is_none()) x = a.apply(a.is_on_cpu() ? "OrderedMaximum" : "Maximum", {x, a.in_result_type("min")})[0];
  if (!a["max"].is_none()) x = a.apply(a.is_on_cpu() ? "OrderedMinimum" : "Minimum", {x, a.in_result_type("max")})[0];
  return {x};
}

Values cast_rule(const Arguments& a) {
  const Value x = a.tensors(1)[0];
  const DType dtype = a.result_dtype();
  if (const Item asked = a.named("dst_type");
      asked.as<std::string>() != nullptr && parse_dtype(to_string(asked)) != dtype) {
    throw BadInput("'dst_type' is {}, but its result is declared as {}", to_string(asked), to_string(dtype));
  }
  if (x.dtype() != dtype) return {a.converted(x, dtype)};
  return {a.builder().emit(Op::kCast, {x}, {attr::kDstType(dtype)})};
}

Values round_rule(const Arguments& a) {
  if (!a["decimals"].is_none() && a.integer("decimals") != 0) throw Unsupported("it rounds to decimals");
  return {unary(Op::kRound, a.first())};
}

Values exclusive_or(const Arguments& a) {
  const Values operands = a.tensors(2);
  return {binary(Op::kNotEqual, cast(operands.front(), DType::kBool), cast(operands.back(), DType::kBool))};
}

Values masked_fill(const Arguments& a) {
  return a.apply("MaskedFill", {a.first(), a["mask"].tensor(), a.in_result_type("value")});
}

/// The CPU's kernel makes no exception for a zero.
Values times_logarithm(const Arguments& a) {
  const Values operands = a.promoted(2);
  if (!a.is_on_cpu()) return a.apply("Xlogy", operands);
  const DType wide = widened(a.result_dtype());
  return {cast(cast(operands[0], wide) * log(cast(operands[1], wide)), a.result_dtype())};
}

double greatest_finite(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1.ffcp15;
  if (dtype == DType::kBFloat16) return 0x1.fep127;
  return dtype == DType::kFloat64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

Values nan_to_num(const Arguments& a) {
  const double greatest = greatest_finite(a.result_dtype());
  return a.apply("NanToNum", {a.first(), a.in_result_type("nan"), a.in_result_type("posinf", greatest),
                              a.in_result_type("neginf", -greatest)});
}

Rule on_bits(const std::string& op, const std::string& for_truths) {
  return {op, {"x", "y"}, [=](const Arguments& a) {
            return a.apply(a.result_dtype() == DType::kBool ? for_truths : op, a.promoted(2));
          }};
}

void add_elementwise(Rules& rules) {
  rules.add_alike({"Neg", "Abs", "Square", "Sign", "LogicalNot", "LogicalAnd", "LogicalOr", "Select"});
  rules.add_alike({"Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"});
  rules.add_alike({"Floor", "Ceil", "Trunc", "IsNan", "IsInf", "IsFinite"}, on_floats);
  rules.add_alike({"Lerp", "Addcmul", "SquaredDifference"}, on_floats);
  rules.add_alike({"AtanGrad", "AsinGrad", "ACosGrad"}, gradient);
  for (const char* op : {"Sqrt", "Rsqrt", "Reciprocal", "Exp", "Log", "Log1p", "Tanh", "Erf", "Sigmoid", "Sin", "Cos",
                         "Tan", "Expm1", "Erfc", "Sinh", "Cosh"}) {
    rules.add({op}, on_floats(promoting(op, 1, {"x"})));
  }
  rules.add({"ACos", "AcosExt"}, on_floats(promoting("ACos", 1, {"x"})));
  rules.add({"Asin", "AsinExt"}, on_floats(promoting("Asin", 1, {"x"})));
  rules.add({"Atan", "AtanExt"}, on_floats(promoting("Atan", 1, {"x"})));
  rules.add({"Xlogy"}, on_floats({"Xlogy", {"x", "y"}, times_logarithm}));
  rules.add({"NanToNum"}, on_floats({"NanToNum", {"x", "nan", "posinf", "neginf"}, nan_to_num}));
  rules.add({"BitwiseAnd", "BitwiseAndTensor"}, on_bits("BitwiseAnd", "LogicalAnd"));
  rules.add({"BitwiseOr", "BitwiseOrTensor"}, on_bits("BitwiseOr", "LogicalOr"));
  rules.add({"BitwiseXor"}, on_bits("BitwiseXor", "NotEqual"));
  rules.add({"Round"}, on_floats({"Round", {"x", "decimals"}, round_rule}));
  rules.add({"Cast"}, {"Cast", {"x", "dst_type"}, cast_rule});
  rules.add({"Add", "TensorAdd"}, binary_rule("Add"));
  rules.add({"Sub"}, binary_rule("Sub"));
  rules.add({"Mul", "Muls"}, binary_rule("Mul"));
  rules.add({"AddExt", "AddScalar"}, scaled("Add"));
  rules.add({"SubExt", "SubScalar"}, scaled("Sub"));
  rules.add({"AddN"}, of_one_shape(like("AddN"), {"terms"}));
  rules.add({"Div", "RealDiv", "Divs"}, on_floats({"RealDiv", {"x", "y"}, divide}));
  rules.add({"FloorDiv", "FloorDivScalar"}, {"FloorDiv", {"x", "y"}, floor_divide});
  rules.add({"DivMod", "DivMods"}, {"RealDiv", {"x", "y", "rounding_mode"}, divide_with_rounding});
  rules.add({"FloorMod", "RemainderTensorScalar", "RemainderTensorTensor"}, {"FloorMod", {"x", "y"}, floor_remainder});
  rules.add({"Pow", "PowTensorScalar", "PowScalarTensor"}, on_floats(binary_rule("Pow")));
  rules.add({"Addcdiv"}, on_floats({"Addcdiv", {"x", "a", "b", "value"}, add_quotient}));
  rules.add({"Atan2"}, on_floats(binary_rule("Atan2")));
  rules.add({"Maximum"}, binary_rule("Maximum", "OrderedMaximum"));
  rules.add({"Minimum"}, binary_rule("Minimum", "OrderedMinimum"));
  rules.add({"ClampScalar", "ClampTensor"}, {"ClampTensor", {"x", "min", "max"}, clamp_rule});
  rules.add({"EqScalar"}, like("Equal"));
  rules.add({"LessScalar"}, like("Less"));
  rules.add({"GreaterEqualScalar"}, like("GreaterEqual"));
  rules.add({"LogicalXor"}, {"NotEqual", {"x", "y"}, exclusive_or});
  rules.add({"MaskedFill", "MaskedFillScalar"}, {"MaskedFill", {"x", "mask", "value"}, masked_fill});
  rules.add_alike({"SqrtGrad", "RsqrtGrad"}, [](Rule rule) {
    return on_floats(of_one_shape(std::move(rule), {"y", "dy"}));
  });
}

void add_reductions(Rules& rules) {
  const Parameters over_axes = {"x", "axis", "keep_dims"};
  const Parameters with_dtype = {"x", "axis", "keep_dims", "dtype"};
  rules.add({"ReduceSum"}, promoting("ReduceSum", 1, {"x", "axis", "keep_dims", "skip_mode"}));
  rules.add({"SumExt"}, promoting("ReduceSum", 1, with_dtype));
  rules.add({"ReduceMean", "MeanExt"}, on_floats(promoting("ReduceMean", 1, with_dtype)));
  rules.add({"ReduceProd", "ProdExt"}, promoting("ReduceProd", 1, with_dtype));
  rules.add_alike({"ReduceStd", "LpNorm"}, on_floats);
  rules.add_alike({"CumSum", "CumProd"});
  rules.add({"ReduceAll"}, promoting("ReduceAll", 1, over_axes));
  rules.add({"ReduceAny"}, promoting("ReduceAny", 1, over_axes));
  rules.add({"ReduceMax", "Max"}, promoting("ReduceMax", 1, over_axes, "OrderedReduceMax"));
  rules.add({"ReduceMin", "Min"}, promoting("ReduceMin", 1, over_axes, "OrderedReduceMin"));
}

}  // namespace

void add_arithmetic(Rules& rules) {
  add_elementwise(rules);
  add_reductions(rules);
}

}  // namespace gkfuse::mindspore
