// The definition of each basic operator: its name, operands, attributes and type rule.
#include <algorithm>

#include "ir/errors.h"
#include "ir/operator.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

using Types = std::span<const TensorType>;

/// The element types that an operator takes.
enum class Takes : uint8_t { kAnything, kReals, kNumbers, kFloats, kIntegers, kBooleans };

void require(Takes takes, DType dtype) {
  if (takes == Takes::kAnything) return;
  if (takes == Takes::kBooleans) {
    if (dtype != DType::kBool) throw BadInput("expected bool operands, found {}", to_string(dtype));
  } else if (dtype == DType::kComplex64) {
    throw Unsupported("arithmetic on complex64 is not supported");
  } else if (takes == Takes::kFloats && !is_float(dtype)) {
    throw BadInput("expected floating-point operands, found {}", to_string(dtype));
  } else if (takes == Takes::kIntegers && !is_integer(dtype)) {
    throw BadInput("expected integer operands, found {}", to_string(dtype));
  } else if (takes == Takes::kNumbers && dtype == DType::kBool) {
    throw Unsupported("arithmetic on bool is not supported");
  }
}

DType common_dtype(Types operands, Takes takes) {
  for (const TensorType& operand : operands) {
    if (operand.dtype != operands[0].dtype) {
      throw BadInput("expected operands of one type, found {} and {}", to_string(operands[0]), to_string(operand));
    }
  }
  require(takes, operands[0].dtype);
  return operands[0].dtype;
}

Shape common_shape(Types operands) {
  Shape shape = operands[0].shape;
  for (const TensorType& operand : operands.subspan(1)) {
    if (operand.shape != shape) shape = broadcast(shape, operand.shape);
  }
  return shape;
}

template <typename List>
const List& per_axis(const Attributes& attrs, const Attr<List>& key, const Shape& shape) {
  const List& numbers = attrs[key];
  if (numbers.size() != shape.size()) {
    throw BadInput("expected '{}' to have an entry for each axis of {}, found {}", key.name, to_string(shape),
                   numbers.size());
  }
  return numbers;
}

const Shape& requested_shape(const Attributes& attrs) {
  const Shape& shape = attrs[attr::kShape];
  if (std::ranges::any_of(shape, &Extent::is_negative_number)) {
    throw BadInput("the shape {} has a negative extent", to_string(shape));
  }
  return shape;
}

void require_indices(const TensorType& type) {
  if (!is_integer(type.dtype)) throw BadInput("expected integer indices, found {}", to_string(type));
}

template <Takes kTakes>
TensorType arithmetic(Types operands, const Attributes&) {
  return {common_dtype(operands, kTakes), common_shape(operands)};
}

template <Takes kTakes>
TensorType predicate(Types operands, const Attributes&) {
  common_dtype(operands, kTakes);
  return {DType::kBool, common_shape(operands)};
}

TensorType cast(Types operands, const Attributes& attrs) {
  if (operands[0].dtype != attrs[attr::kDstType]) {
    require(Takes::kReals, operands[0].dtype);
    require(Takes::kReals, attrs[attr::kDstType]);
  }
  return {attrs[attr::kDstType], operands[0].shape};
}

template <DType kFrom, DType kTo>
TensorType complex_conversion(Types operands, const Attributes&) {
  if (common_dtype(operands, Takes::kAnything) != kFrom) {
    throw BadInput("expected {} operands, found {}", to_string(kFrom), to_string(operands[0]));
  }
  return {kTo, common_shape(operands)};
}

TensorType select(Types operands, const Attributes&) {
  require(Takes::kBooleans, operands[0].dtype);
  return {common_dtype(operands.subspan(1), Takes::kAnything), common_shape(operands)};
}

template <Takes kTakes>
TensorType reduction(Types operands, const Attributes& attrs) {
  const Shape& shape = operands[0].shape;
  const std::vector<bool> reduced = reduced_axes(attrs, shape.size());
  TensorType result{common_dtype(operands, kTakes), {}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!reduced[axis] || attrs[attr::kKeepDims]) result.shape.push_back(reduced[axis] ? 1 : shape[axis]);
  }
  return result;
}

TensorType variance(Types operands, const Attributes& attrs) {
  if (operands[0].dtype != DType::kFloat32) throw BadInput("expected float32, found {}", to_string(operands[0]));
  return reduction<Takes::kFloats>(operands, attrs);
}

TensorType place_of_extreme(Types operands, const Attributes& attrs) {
  const DType dtype = attrs[attr::kDstType];
  if (dtype != DType::kInt32 && dtype != DType::kInt64) throw BadInput("expected 'dst_type' to be int32 or int64");
  return {dtype, reduction<Takes::kReals>(operands, attrs).shape};
}

TensorType scan(Types operands, const Attributes& attrs) {
  normalize_axis(attrs[attr::kAxis], operands[0].shape.size());
  return {common_dtype(operands, Takes::kNumbers), operands[0].shape};
}

TensorType constant(Types, const Attributes& attrs) { return attrs[attr::kValue].type(); }

TensorType iota(Types, const Attributes& attrs) {
  const Shape& length = attrs[attr::kLength];
  if (length.size() != 1 || length[0].is_negative_number()) {
    throw BadInput("expected 'size' to be one extent, found {}", to_string(length));
  }
  return {DType::kInt64, length};
}

TensorType count(Types, const Attributes& attrs) {
  element_count(attrs[attr::kShape]);  // Refuses a count that overflows.
  return {DType::kInt64, {}};
}

TensorType reshape(Types operands, const Attributes& attrs) {
  TensorType result{operands[0].dtype, requested_shape(attrs), attrs[attr::kLayout]};
  if (result.stored_count() != operands[0].stored_count()) {
    throw UnequalShapes({operands[0].stored_count()}, {result.stored_count()}, "{} and {} differ in size",
                        to_string(operands[0]), to_string(result));
  }
  return result;
}

TensorType transpose(Types operands, const Attributes& attrs) {
  const Shape& shape = operands[0].shape;
  std::vector<bool> taken(shape.size());
  TensorType result{operands[0].dtype, {}};
  for (const int64_t entry : per_axis(attrs, attr::kPerm, shape)) {
    const size_t axis = normalize_axis(entry, shape.size());
    if (taken[axis]) throw BadInput("'perm' names axis {} twice", axis);
    taken[axis] = true;
    result.shape.push_back(shape[axis]);
  }
  return result;
}

TensorType broadcast_to(Types operands, const Attributes& attrs) {
  const Shape& shape = requested_shape(attrs);
  if (Shape common = broadcast(operands[0].shape, shape); common != shape) {
    throw UnequalShapes(common, shape, "{} does not broadcast to {}", to_string(operands[0].shape), to_string(shape));
  }
  return {operands[0].dtype, shape};
}

TensorType slice(Types operands, const Attributes& attrs) {
  const Shape& source = operands[0].shape;
  const Shape& shape = requested_shape(attrs);
  const Shape& begin = per_axis(attrs, attr::kBegin, source);
  const Ints& strides = per_axis(attrs, attr::kStrides, source);
  if (shape.size() != source.size()) throw BadInput("a slice of {} keeps its rank", to_string(source));
  for (size_t axis = 0; axis < shape.size() && element_count(shape) != 0; ++axis) {
    for (const Extent& end : {begin[axis], (shape[axis] - 1) * strides[axis] + begin[axis]}) {
      const Extent room = source[axis] - end - 1;
      if (end.is_negative_number() || room.is_negative_number()) {
        throw BadInput("index {} is outside axis {} of {}", to_string(end), axis, to_string(source));
      }
    }
  }
  return {operands[0].dtype, shape};
}

TensorType pad(Types operands, const Attributes& attrs) {
  TensorType result{operands[0].dtype, operands[0].shape};
  const Ints& head = per_axis(attrs, attr::kHead, result.shape);
  const Ints& tail = per_axis(attrs, attr::kTail, result.shape);
  for (size_t axis = 0; axis < head.size(); ++axis) {
    if (head[axis] < 0 || tail[axis] < 0) throw BadInput("the padding of axis {} is negative", axis);
    result.shape[axis] = result.shape[axis] + head[axis] + tail[axis];
  }
  return result;
}

TensorType concat(Types operands, const Attributes& attrs) {
  TensorType result{common_dtype(operands, Takes::kAnything), operands[0].shape};
  const size_t axis = normalize_axis(attrs[attr::kAxis], result.shape.size());
  for (const TensorType& part : operands.subspan(1)) {
    Shape others = part.shape;
    if (others.size() == result.shape.size()) others[axis] = result.shape[axis];
    if (others != result.shape) {
      throw UnequalShapes(others, result.shape, "{} and {} differ outside axis {}", to_string(operands[0].shape),
                          to_string(part.shape), axis);
    }
    result.shape[axis] = result.shape[axis] + part.shape[axis];
  }
  return result;
}

TensorType window(Types operands, const Attributes& attrs) {
  TensorType result{operands[0].dtype, operands[0].shape};
  const size_t axis = normalize_axis(attrs[attr::kAxis], result.shape.size());
  const int64_t size = attrs[attr::kSize];
  if (std::min({size, attrs[attr::kStride], attrs[attr::kDilation]}) < 1) {
    throw BadInput("a window's size, stride and dilation must be positive");
  }
  const Extent room = result.shape[axis] - Extent(size - 1) * attrs[attr::kDilation] - 1;
  if (room.is_negative_number())
    throw BadInput("a window of {} does not fit axis {} of {}", size, axis, to_string(result.shape));
  result.shape[axis] = ceil_div(positive_part(room + 1), attrs[attr::kStride]);
  result.shape.emplace_back(size);
  return result;
}

TensorType gather(Types operands, const Attributes& attrs) {
  require_indices(operands[1]);
  Shape shape = operands[0].shape;
  const auto axis = static_cast<ptrdiff_t>(normalize_axis(attrs[attr::kAxis], shape.size()));
  shape.insert(shape.erase(shape.begin() + axis), operands[1].shape.begin(), operands[1].shape.end());
  return {operands[0].dtype, shape};
}

TensorType contract(Types operands, const Attributes&) {
  const Shape& a = operands[0].shape;
  const Shape& b = operands[1].shape;
  if (a.size() < 2 || b.size() < 2) throw BadInput("cannot multiply {} and {}", to_string(a), to_string(b));
  if (a.back() != b.end()[-2]) {
    throw UnequalShapes({a.back()}, {b.end()[-2]}, "cannot multiply the matrices {} and {}", to_string(a),
                        to_string(b));
  }
  Shape shape = broadcast({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  shape.insert(shape.end(), {a.end()[-2], b.back()});
  return {widened(common_dtype(operands, Takes::kNumbers)), shape};
}

TensorType segment_sum(Types operands, const Attributes& attrs) {
  require_indices(operands[1]);
  const Shape& data = operands[0].shape;
  const Shape& ids = operands[1].shape;
  if (const Shape start(data.begin(), data.begin() + std::min(std::ssize(ids), std::ssize(data))); start != ids) {
    throw UnequalShapes(start, ids, "expected the data's shape {} to start with the ids' shape {}", to_string(data),
                        to_string(ids));
  }
  if (attrs[attr::kNumSegments] < 0) throw BadInput("'num_segments' is negative");
  Shape shape = {attrs[attr::kNumSegments]};
  shape.insert(shape.end(), data.begin() + std::ssize(ids), data.end());
  return {common_dtype(operands.first(1), Takes::kNumbers), shape};
}

TensorType cholesky(Types operands, const Attributes&) {
  const Shape& shape = operands[0].shape;
  if (shape.size() < 2) throw BadInput("expected square matrices, found shape {}", to_string(shape));
  if (shape.back() != shape.end()[-2]) {
    throw UnequalShapes({shape.back()}, {shape.end()[-2]}, "expected square matrices, found shape {}",
                        to_string(shape));
  }
  if (is_half(operands[0].dtype)) throw BadInput("expected float32 or float64, found {}", to_string(operands[0]));
  return {common_dtype(operands, Takes::kFloats), shape};
}

TensorType checked_index(Types operands, const Attributes& attrs) {
  require_indices(operands[0]);
  if (attrs[attr::kRange].size() != 2) throw BadInput("expected 'range' to hold two bounds");
  return {operands[0].dtype, operands[0].shape};
}

TensorType last_places(Types operands, const Attributes& attrs) {
  require_indices(operands[0]);
  const Shape& shape = requested_shape(attrs);
  if (shape.empty() || operands[0].shape.size() != 2 || operands[0].shape[1] != std::ssize(shape)) {
    throw BadInput("expected rows of indices into {}, found {}", to_string(shape), to_string(operands[0]));
  }
  return {DType::kInt64, shape};
}

TensorType assign_rows(Types operands, const Attributes&) {
  const TensorType& target = operands[0];
  const Shape& indices = operands[1].shape;
  require_indices(operands[1]);
  if (indices.size() != 2 || !indices[1].is_static() || indices[1].value() > std::ssize(target.shape))
    throw BadInput("expected rows of indices into {}, found {}", to_string(target.shape), to_string(operands[1]));
  TensorType rows{target.dtype, {target.shape.begin() + indices[1].value(), target.shape.end()}};
  rows.shape.insert(rows.shape.begin(), indices[0]);
  if (operands[2] != rows || target.layout != Layout::kRowMajor)
    throw UnequalShapes(operands[2].shape, rows.shape, "expected rows of {}, found {}", to_string(rows),
                        to_string(operands[2]));
  return target;
}

TensorType assign(Types operands, const Attributes&) {
  if (operands[0] != operands[1]) {
    throw UnequalShapes(operands[1].shape, operands[0].shape, "cannot assign {} to {}", to_string(operands[1]),
                        to_string(operands[0]));
  }
  return operands[0];
}

LayoutRule layout_rule_of(Op op, size_t operand_count) {
  if (is_reduction(op)) return LayoutRule::kReduce;
  if (is_elementwise(op)) return operand_count == 1 ? LayoutRule::kAgnostic : LayoutRule::kBroadcast;
  if (op == Op::kBroadcastTo) return LayoutRule::kBroadcast;
  return op == Op::kConcat ? LayoutRule::kDynamic : LayoutRule::kNone;
}

/// MindSpore's scalars are tensors of rank 0 here.
std::vector<std::pair<Op, std::vector<std::string>>> other_spellings() {
  using enum Op;
  return {
      {kNeg, {"ScalarUsub", "scalar_usub"}},
      {kFloor, {"scalar_floor"}},
      {kRound, {"Rint"}},
      {kTrunc, {"scalar_trunc"}},
      {kExp, {"scalar_exp"}},
      {kLog, {"ScalarLog", "scalar_log"}},
      {kSin, {"scalar_sin"}},
      {kCos, {"scalar_cos"}},
      {kLogicalNot, {"BoolNot", "bool_not"}},
      {kCReal, {"Real"}},
      {kCImag, {"Imag"}},
      {kAdd, {"TensorAdd", "ScalarAdd", "scalar_add"}},
      {kSub, {"ScalarSub", "scalar_sub"}},
      {kMul, {"ScalarMul", "scalar_mul"}},
      {kDiv, {"Div"}},
      {kFloorDiv, {"ScalarFloorDiv", "scalar_floordiv"}},
      {kFloorMod, {"ScalarMod", "scalar_mod"}},
      {kPow, {"ScalarPow", "scalar_pow"}},
      {kEqual, {"ScalarEq", "scalar_eq", "bool_eq"}},
      {kNotEqual, {"scalar_ne"}},
      {kLess, {"ScalarLt", "scalar_lt"}},
      {kLessEqual, {"ScalarLe", "scalar_le"}},
      {kGreater, {"ScalarGt", "scalar_gt"}},
      {kGreaterEqual, {"ScalarGe", "scalar_ge"}},
      {kLogicalAnd, {"bool_and"}},
      {kLogicalOr, {"bool_or"}},
  };
}

std::vector<OpDef> make_definitions() {
  using enum Takes;
  std::vector<OpDef> defs(static_cast<size_t>(Op::kAssign) + 1);
  const auto add = [&](Op op, const char* name, std::vector<std::string> operands, TypeRule rule,
                       std::vector<AttrDef> attrs = {}) -> OpDef& {
    const LayoutRule layout_rule = layout_rule_of(op, operands.size());
    return defs[static_cast<size_t>(op)] = {.name = name,
                                            .operands = std::move(operands),
                                            .attrs = std::move(attrs),
                                            .kind = OpKind::kBasic,
                                            .basic = op,
                                            .type_rule = rule,
                                            .layout_rule = layout_rule};
  };
  const std::vector<std::string> x = {"x"};
  const std::vector<std::string> xy = {"x", "y"};

  add(Op::kNeg, "Neg", x, arithmetic<kNumbers>);
  add(Op::kAbs, "Abs", x, arithmetic<kNumbers>);
  add(Op::kFloor, "Floor", x, arithmetic<kNumbers>);
  add(Op::kCeil, "Ceil", x, arithmetic<kNumbers>);
  add(Op::kRound, "Round", x, arithmetic<kNumbers>);
  add(Op::kTrunc, "Trunc", x, arithmetic<kNumbers>);
  add(Op::kSqrt, "Sqrt", x, arithmetic<kFloats>);
  add(Op::kExp, "Exp", x, arithmetic<kFloats>);
  add(Op::kLog, "Log", x, arithmetic<kFloats>);
  add(Op::kLog1p, "Log1p", x, arithmetic<kFloats>);
  add(Op::kTanh, "Tanh", x, arithmetic<kFloats>);
  add(Op::kErf, "Erf", x, arithmetic<kFloats>);
  add(Op::kSigmoid, "Sigmoid", x, arithmetic<kFloats>);
  add(Op::kSin, "Sin", x, arithmetic<kFloats>);
  add(Op::kCos, "Cos", x, arithmetic<kFloats>);
  add(Op::kACos, "ACos", x, arithmetic<kFloats>);
  add(Op::kIsNan, "IsNan", x, predicate<kReals>);
  add(Op::kIsInf, "IsInf", x, predicate<kReals>);
  add(Op::kLogicalNot, "LogicalNot", x, predicate<kBooleans>);
  add(Op::kCast, "Cast", x, cast, {attr::kDstType.required()});
  add(Op::kCReal, "CReal", x, complex_conversion<DType::kComplex64, DType::kFloat32>);
  add(Op::kCImag, "CImag", x, complex_conversion<DType::kComplex64, DType::kFloat32>);

  add(Op::kAdd, "Add", xy, arithmetic<kNumbers>);
  add(Op::kSub, "Sub", xy, arithmetic<kNumbers>);
  add(Op::kMul, "Mul", xy, arithmetic<kNumbers>);
  add(Op::kDiv, "RealDiv", xy, arithmetic<kNumbers>);
  add(Op::kFloorDiv, "FloorDiv", xy, arithmetic<kNumbers>);
  add(Op::kFloorMod, "FloorMod", xy, arithmetic<kNumbers>);
  add(Op::kPow, "Pow", xy, arithmetic<kNumbers>);
  add(Op::kMaximum, "Maximum", xy, arithmetic<kReals>);
  add(Op::kMinimum, "Minimum", xy, arithmetic<kReals>);
  add(Op::kBitwiseAnd, "BitwiseAnd", xy, arithmetic<kIntegers>);
  add(Op::kBitwiseOr, "BitwiseOr", xy, arithmetic<kIntegers>);
  add(Op::kBitwiseXor, "BitwiseXor", xy, arithmetic<kIntegers>);
  add(Op::kLeftShift, "LeftShift", xy, arithmetic<kIntegers>).note =
      "A count that is negative, or at least the type's width, shifts all bits out.";
  add(Op::kRightShift, "RightShift", xy, arithmetic<kIntegers>).note = "The same, and a signed type keeps its sign.";
  add(Op::kEqual, "Equal", xy, predicate<kReals>);
  add(Op::kNotEqual, "NotEqual", xy, predicate<kReals>);
  add(Op::kLess, "Less", xy, predicate<kReals>);
  add(Op::kLessEqual, "LessEqual", xy, predicate<kReals>);
  add(Op::kGreater, "Greater", xy, predicate<kReals>);
  add(Op::kGreaterEqual, "GreaterEqual", xy, predicate<kReals>);
  add(Op::kLogicalAnd, "LogicalAnd", xy, predicate<kBooleans>);
  add(Op::kLogicalOr, "LogicalOr", xy, predicate<kBooleans>);
  add(Op::kComplex, "Complex", {"real", "imag"}, complex_conversion<DType::kFloat32, DType::kComplex64>);
  add(Op::kSelect, "Select", {"condition", "x", "y"}, select);

  add(Op::kReduceSum, "ReduceSum", x, reduction<kNumbers>, reduction_attrs());
  add(Op::kReduceProd, "ReduceProd", x, reduction<kNumbers>, reduction_attrs());
  add(Op::kReduceMax, "ReduceMax", x, reduction<kReals>, reduction_attrs());
  add(Op::kReduceMin, "ReduceMin", x, reduction<kReals>, reduction_attrs());
  add(Op::kReduceAll, "ReduceAll", x, reduction<kBooleans>, reduction_attrs());
  add(Op::kReduceAny, "ReduceAny", x, reduction<kBooleans>, reduction_attrs());
  add(Op::kReduceVariance, "ReduceVariance", x, variance, reduction_attrs()).note =
      "The mean square of the deviations from the mean, for float32.";
  std::vector<AttrDef> placing = reduction_attrs();
  placing.push_back(attr::kDstType.or_else(DType::kInt64));
  add(Op::kReduceArgMax, "ReduceArgMax", x, place_of_extreme, placing).note =
      "The place of the first NaN, or else of the first maximum, counted through the reduced axes. Of no elements, it "
      "is the greatest integer.";
  add(Op::kReduceArgMin, "ReduceArgMin", x, place_of_extreme, placing);
  const std::vector<AttrDef> scanning = {attr::kAxis.or_else(0), attr::kExclusive.or_else(false),
                                         attr::kReverse.or_else(false)};
  add(Op::kCumSum, "CumSum", x, scan, scanning).note = "The running sums along an axis.";
  add(Op::kCumProd, "CumProd", x, scan, scanning);

  add(Op::kConstant, "Constant", {}, constant, {attr::kValue.required()});
  add(Op::kIota, "Iota", {}, iota, {attr::kLength.required()}).note = "0, 1, ..., size - 1, as int64.";
  add(Op::kCount, "ElementCount", {}, count, {attr::kShape.required()}).note =
      "How many elements a shape has. It is how a formula reads a dynamic extent.";
  add(Op::kReshape, "Reshape", x, reshape, {attr::kShape.required(), attr::kLayout.or_else(Layout::kRowMajor)}).note =
      "Keeps the stored elements in their order, also when the layout changes.";
  add(Op::kTranspose, "Transpose", x, transpose, {attr::kPerm.required()});
  add(Op::kBroadcastTo, "BroadcastTo", x, broadcast_to, {attr::kShape.required()});
  add(Op::kSlice, "Subsample", x, slice, {attr::kBegin.required(), attr::kStrides.required(), attr::kShape.required()})
      .note = "`y[i] = x[begin + i * strides]`, with every index inside x.";
  add(Op::kPad, "PadAkg", x, pad, {attr::kHead.required(), attr::kTail.required(), attr::kPadValue.or_else(0)});
  add(Op::kConcat, "Concat", {"parts..."}, concat, {attr::kAxis.or_else(0)});
  add(Op::kWindow, "Window", x, window,
      {attr::kAxis.required(), attr::kSize.required(), attr::kStride.or_else(1), attr::kDilation.or_else(1)})
      .note = "`y[..., i, ..., k] = x[..., i * stride + k * dilation, ...]`, where k is a new last axis.";
  add(Op::kGather, "GatherOrZero", {"x", "indices"}, gather, {attr::kAxis.or_else(0)}).note =
      "Gather without its check: an index that is negative or too large gives 0.";
  add(Op::kContract, "Contract", {"a", "b"}, contract).note =
      "`[..., M, K]` times `[..., K, N]`. Half-precision operands give float32.";
  add(Op::kSegmentSum, "SegmentSumOrSkip", {"x", "ids"}, segment_sum, {attr::kNumSegments.required()}).note =
      "UnsortedSegmentSum without its check: an id out of range is skipped.";
  add(Op::kCholesky, "CholeskyFactor", x, cholesky, {attr::kInverse.or_else(false)}).note =
      "The lower triangular L with `x = L L^T`, or its inverse, from the lower triangle of x. A matrix that is not "
      "finite and positive definite gives one that is all NaN.";
  add(Op::kCheckedIndex, "CheckedIndex", {"indices"}, checked_index, {attr::kRange.required()}).note =
      "The same indices. The run fails unless `range[0] <= index < range[1]`.";
  add(Op::kLastPlaces, "LastPlaces", {"indices"}, last_places, {attr::kShape.required()}).note =
      "For each element of `shape`, the last row of indices that names it, or -1. An index out of range is an error.";
  OpDef& rows = add(Op::kAssignRows, "AssignRows", {"target", "indices", "rows"}, assign_rows);
  rows.updates = {{.result = 0, .operand = 0}};
  rows.note =
      "TensorScatterUpdate in place, with one axis of rows. It touches only those, and none if an index is bad.";
  for (const Op op : {Op::kCholesky, Op::kCheckedIndex, Op::kLastPlaces, Op::kAssignRows}) {
    defs[static_cast<size_t>(op)].kind = OpKind::kLibrary;
  }
  add(Op::kAssign, "Assign", {"target", "value"}, assign).updates = {{.result = 0, .operand = 0}};
  for (const auto& [op, aliases] : other_spellings()) defs[static_cast<size_t>(op)].aliases = aliases;
  return defs;
}

}  // namespace

const OpDef& definition(Op op) {
  static const std::vector<OpDef> defs = make_definitions();
  return defs[static_cast<size_t>(op)];
}

}  // namespace gkfuse
