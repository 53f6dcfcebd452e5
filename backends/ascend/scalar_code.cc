#include "backends/ascend/scalar_code.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "ir/reduction.h"
#include "schedule/ascend/scalar_terms.h"

namespace gkfuse::ascend {
namespace {

using Kind = Term::Kind;

std::string constant_text(Scalar scalar) { return fmt::format("{:#x}ull", scalar.bits); }

std::string cast_text(DType from, DType to) {
  if (to == DType::kBool) return "{0} != 0";
  if (!is_float(from) && !is_float(to)) return "{0}";
  const auto format_of = [](DType dtype) {
    return dtype == DType::kFloat32 ? "8, 23" : dtype == DType::kFloat16 ? "5, 10" : "8, 7";
  };
  if (is_float(to)) return fmt::format("rounded<{}>({{0}})", format_of(to));
  return fmt::format("truncated<{}>({{0}}, {}, {})", format_of(from),
                     constant_text(Scalar::wrap(DType::kInt64, Scalar::of(to, -INFINITY).integer())),
                     constant_text(Scalar::of(to, INFINITY)));
}

/// With {0}, {1} and {2} for the operands. Unsigned arithmetic wraps.
std::string formula_of(Op op, DType operand, DType result) {
  // clang-format off
  switch (op) {
    case Op::kCast: return cast_text(operand, result);
    case Op::kSelect: return "{0} ? {1} : {2}";
    case Op::kNeg: return "0 - uint64_t({0})";
    case Op::kAbs: return "{0} < 0 ? 0 - uint64_t({0}) : uint64_t({0})";
    case Op::kAdd: return "uint64_t({0}) + uint64_t({1})";
    case Op::kSub: return "uint64_t({0}) - uint64_t({1})";
    case Op::kMul: return "uint64_t({0}) * uint64_t({1})";
    case Op::kDiv: return "quotient({0}, {1})";
    case Op::kFloorDiv: return "floor_quotient({0}, {1})";
    case Op::kFloorMod: return "floor_remainder({0}, {1})";
    case Op::kPow: return "power({0}, {1})";
    case Op::kBitwiseAnd: return "{0} & {1}";
    case Op::kBitwiseOr: return "{0} | {1}";
    case Op::kBitwiseXor: return "{0} ^ {1}";
    case Op::kLeftShift: return "uint64_t({1}) < 8 * sizeof({0}) ? uint64_t({0}) << {1} : 0";
    case Op::kRightShift: return "uint64_t({1}) < 8 * sizeof({0}) ? {0} >> {1} : {0} < 0 ? -1 : 0";
    case Op::kMaximum: return "{0} < {1} ? {1} : {0}";
    case Op::kMinimum: return "{1} < {0} ? {1} : {0}";
    case Op::kEqual: return "{0} == {1}";
    case Op::kNotEqual: return "{0} != {1}";
    case Op::kLess: return "{0} < {1}";
    case Op::kLessEqual: return "{0} <= {1}";
    case Op::kGreater: return "{0} > {1}";
    case Op::kGreaterEqual: return "{0} >= {1}";
    case Op::kLogicalNot: return "!{0}";
    case Op::kLogicalAnd: return "{0} && {1}";
    case Op::kLogicalOr: return "{0} || {1}";
    case Op::kIsNan: case Op::kIsInf: return "0";
    case Op::kFloor: case Op::kCeil: case Op::kRound: case Op::kTrunc: return "{0}";
    case Op::kCheckedIndex: return "{1}";
    default: throw std::logic_error("the scalar unit has no such operator");
  }
  // clang-format on
}

std::string applied(Op op, DType operand, DType result, std::vector<TermId> operands) {
  operands.resize(3);
  const auto name = [&](size_t which) { return fmt::format("v{}", operands[which]); };
  return fmt::format(fmt::runtime(formula_of(op, operand, result)), name(0), name(1), name(2));
}

std::string load_text(const Nest& nest, const Term& term, const SourceText& source) {
  const std::string place = position_text(term.index, "at", source);
  std::string element = fmt::format("((__gm__ {}*)buffer{})[{}]{}", type_name(scalar_type(term.dtype)), term.buffer,
                                    place, term.dtype == DType::kBool ? " != 0" : "");
  if (!term.may_stray) return element;
  return fmt::format("uint64_t({}) < uint64_t({}) ? {} : 0", place, source.of(nest.buffers[term.buffer].size), element);
}

std::string value_text(const Nest& nest, const Term& term, const SourceText& source) {
  if (term.kind == Kind::kConstant) return constant_text(term.constant);
  if (term.kind == Kind::kIndex) return position_text(term.index, "at", source);
  if (term.kind == Kind::kLoad) return load_text(nest, term, source);
  if (term.kind == Kind::kReduce) return constant_text(identity_of(term.op, term.dtype));
  return applied(term.kind == Kind::kChoose ? Op::kSelect : term.op, nest.terms[term.operands.back()].dtype, term.dtype,
                 term.operands);
}

void print_reduction(const Nest& nest, TermId id, SourceText& source) {
  const Term& term = nest.terms[id];
  std::vector<Axis> axes = nest.order;
  std::erase_if(axes, [&](Axis axis) { return !has_axis(term.reduced, axis); });
  for (const Axis axis : axes) source.open(fmt::format("for (int64_t at{0} = 0; at{0} < extent{0}; ++at{0})", axis));
  print_scalar_code(nest, term.operands, source);
  source.line(fmt::format("v{} = {};", id, applied(term.op, term.dtype, term.dtype, {id, term.operands[0]})));
  for (size_t loop = 0; loop < axes.size(); ++loop) source.close();
}

}  // namespace

DType scalar_type(DType dtype) { return is_half(dtype) ? DType::kUInt16 : is_float(dtype) ? DType::kUInt32 : dtype; }

void print_scalar_code(const Nest& nest, const std::vector<TermId>& roots, SourceText& source) {
  std::set<TermId> steps;
  for (const TermId root : roots) std::ranges::copy(scalar_steps(nest.terms, root), std::inserter(steps, steps.end()));
  for (const TermId id : steps) {
    const Term& term = nest.terms[id];
    source.line(
        fmt::format("{0} v{1} = {0}({2});", type_name(scalar_type(term.dtype)), id, value_text(nest, term, source)));
    if (term.kind == Kind::kReduce) print_reduction(nest, id, source);
    if (term.op == Op::kCheckedIndex)
      source.line(fmt::format("if (!v{}) report_bad_index(buffer{});", term.operands[0], *nest.status));
  }
}

std::string position_text(const Index& index, std::string_view place, const SourceText& source) {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& name, const Extent& stride) {
    if (stride != 0) parts.push_back(stride == 1 ? name : name + " * " + source.of(stride));
  };
  for (size_t axis = 0; axis < index.strides.size(); ++axis) add(fmt::format("{}{}", place, axis), index.strides[axis]);
  for (const auto& [term, stride] : index.lookups) add(fmt::format("uint64_t(v{})", term), stride);
  if (index.offset != 0 || parts.empty()) parts.push_back(source.of(index.offset));
  return fmt::to_string(fmt::join(parts, " + "));
}

}  // namespace gkfuse::ascend
