// One walk in graph order. Each rule builds its replacement through `emit`, so that is simplified in turn.
#include "fusion/passes/simplify.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/reduction.h"
#include "ir/reference/scalar_ops.h"

namespace gkfuse {
namespace {

/// A prime, so that each part of a hash stirs all that came before.
constexpr size_t kHashMultiplier = 1000003;

/// Whether a cast keeps every value, so that a second cast may start from its operand.
bool is_lossless(DType from, DType to) {
  if (from == DType::kBool) return true;
  return is_float(from) && is_float(to) && byte_size(from) < byte_size(to);
}

/// Dividing by a power of two and multiplying by its reciprocal are the same real operation. Neither number may be
/// subnormal, which some hosts take as zero.
std::optional<Scalar> exact_reciprocal(Scalar divisor) {
  const Real size = std::abs(divisor.real());
  const Scalar reciprocal = Scalar::of(divisor.dtype, 1 / divisor.real());
  int exponent = 0;
  const bool is_exact = std::frexp(size, &exponent) == 0.5 && reciprocal.real() == 1 / divisor.real();
  const bool are_normal = std::min(size, 1 / size) >= float_format(widened(divisor.dtype)).smallest_normal();
  return is_exact && are_normal ? std::optional(reciprocal) : std::nullopt;
}

class Simplifier {
 public:
  explicit Simplifier(Builder& builder) : builder_(builder), graph_(builder.graph()) {}

  Value emit(Op op, const Values& operands, const Attributes& attrs, const TensorType& type) {
    std::optional<Value> simpler = without_empty_tensors(op, operands, attrs, type);
    if (!simpler)
      simpler = is_elementwise(op) ? elementwise(op, operands, attrs, type) : structural(op, operands, attrs, type);
    return simpler ? *simpler : intern(op, operands, attrs, type);
  }

 private:
  Value emit(Op op, const Values& operands, const Attributes& attrs = {}) {
    const Attributes complete = definition(op).complete(attrs);
    return emit(op, operands, complete, definition(op).type_rule(types_of(operands), complete));
  }

  Value intern(Op op, const Values& operands, const Attributes& attrs, const TensorType& type) {
    auto hash = static_cast<size_t>(op);
    const auto mix = [&](size_t part) { hash = hash * kHashMultiplier + part; };
    for (const Value operand : operands) mix(operand.id());
    for (const Attribute& attribute : attrs) {
      const auto* tensor = std::get_if<Tensor>(&attribute.value);
      mix(std::hash<std::string_view>()(tensor != nullptr ? tensor->chars() : to_string(attribute.value)));
    }
    // Windows that two kernels shared would be written out, at many times the size of their image.
    const bool may_be_shared = definition(op).updates.empty() && op != Op::kWindow && op != Op::kPad;
    for (auto [entry, end] = known_.equal_range(hash); entry != end && may_be_shared; ++entry) {
      const Node& node = graph_.nodes()[*graph_.producer(entry->second.id())];
      if (node.is(op) && is_here(node) && node.attrs == attrs &&
          std::ranges::equal(node.operands, operands, {}, {}, &Value::id)) {
        return entry->second;
      }
    }
    return known_.emplace(hash, builder_.emit_typed(definition(op), operands, attrs, {type})[0])->second;
  }

  /// No rule moves work to an operator with other marks.
  bool is_here(const Node& node) const {
    return node.is(Op::kConstant) || node.source.marks == builder_.source().marks;
  }

  /// The first operand of the node that defines `x`, if that node is `op`.
  std::optional<Value> through(Op op, Value x) const {
    const Node* node = graph_.defined_by(x.id(), op);
    return node != nullptr && is_here(*node) ? std::optional(Value(builder_, node->operands[0])) : std::nullopt;
  }

  /// The number that fills `x`, if there is one.
  std::optional<Scalar> splat(Value x) const { return graph_.scalar(through(Op::kBroadcastTo, x).value_or(x).id()); }

  /// Repeats or relabels `x` as `type`.
  Value fit(Value x, const TensorType& type) {
    if (x.type().stored_count() != type.stored_count())
      x = emit(Op::kBroadcastTo, {x}, {attr::kShape(type.stored_shape())});
    return emit(Op::kReshape, {x}, {attr::kShape(type.shape), attr::kLayout(type.layout)});
  }

  Value constant(Scalar scalar, const Shape& shape = {}) {
    return emit(Op::kConstant, {}, {attr::kValue(Tensor(scalar).reshaped(static_shape(shape)))});
  }

  Value filled(Scalar scalar, const TensorType& type) { return fit(constant(scalar), type); }

  std::optional<Value> without_empty_tensors(Op op, Values operands, const Attributes& attrs, const TensorType& type) {
    if (op == Op::kAssignRows && operands[2].type().stored_count() == 0)
      return emit(Op::kAssign, {operands[0], operands[0]}, {});
    if (!definition(op).updates.empty() || op == Op::kConstant) return std::nullopt;
    const Scalar zero = Scalar::of(type.dtype, 0);
    if (type.stored_count() == 0) {
      const Value empty = intern(Op::kBroadcastTo, {constant(zero)}, {attr::kShape({0})}, {type.dtype, {0}});
      return intern(Op::kReshape, {empty}, {attr::kShape(type.shape), attr::kLayout(type.layout)}, type);
    }
    if (std::erase_if(operands, [&](Value x) { return graph_.type(x.id()).stored_count() == 0; }) == 0)
      return std::nullopt;
    if (op == Op::kConcat) return emit(op, operands, attrs);
    if (op == Op::kLastPlaces) return filled(Scalar::of(type.dtype, -1), type);
    if (op == Op::kPad) return filled(Scalar::of(type.dtype, attrs[attr::kPadValue]), type);
    return filled(is_reduction(op) ? empty_result(op, type.dtype) : zero, type);
  }

  std::optional<Value> elementwise(Op op, const Values& operands, const Attributes& attrs, const TensorType& type) {
    // Computing first and broadcasting afterwards does less work, and a broadcast next to a larger operand vanishes.
    Values narrow = operands;
    for (Value& x : narrow) x = through(Op::kBroadcastTo, x).value_or(x);
    if (narrow != operands) return fit(emit(op, narrow, attrs), type);

    if (std::ranges::all_of(operands, [&](Value x) { return graph_.scalar(x.id()).has_value(); })) {
      ScalarOperands numbers;
      for (size_t i = 0; i < operands.size(); ++i) numbers[i] = *graph_.scalar(operands[i].id());
      return constant(evaluate(op, type.dtype, numbers), type.shape);
    }
    const std::optional<Value> simpler = identity(op, operands, type.dtype);
    return simpler ? std::optional(fit(*simpler, type)) : std::nullopt;
  }

  std::optional<Value> identity(Op op, const Values& operands, DType result) {
    const Value a = operands.front();
    const Value b = operands.back();
    const DType dtype = a.dtype();
    const auto is = [&](Value x, Real number) { return graph_.scalar(x.id()) == Scalar::of(dtype, number); };
    // For floats only -0 changes nothing when added, since -0 + +0 is +0. For integers the two are one.
    if (op == Op::kAdd && (is(a, -0.0) || is(b, -0.0))) return is(b, -0.0) ? a : b;
    if (op == Op::kSub && is(b, 0.0)) return a;
    if (op == Op::kMul && (is(a, 1) || is(b, 1))) return is(b, 1) ? a : b;
    if ((op == Op::kDiv || op == Op::kPow) && is(b, 1)) return a;
    if (op == Op::kPow && is(b, 2)) return emit(Op::kMul, {a, a});
    if (op == Op::kPow && is_float(dtype) && is(b, -1)) return emit(Op::kDiv, {constant(Scalar::of(dtype, 1)), a});
    if (op == Op::kPow && is_float(dtype) && is(b, 0.5)) {
      // Unlike a root, a power is positive at -0 and at minus infinity.
      const Value is_infinite = emit(Op::kIsInf, {a});
      return emit(Op::kAbs, {emit(Op::kSelect, {is_infinite, a, emit(Op::kSqrt, {a})})});
    }
    if (op == Op::kNeg || op == Op::kLogicalNot) return through(op, a);
    if (op == Op::kSelect && graph_.scalar(a.id())) return is(a, 1) ? operands[1] : b;
    if (op == Op::kDiv && is_float(dtype) && graph_.scalar(b.id())) {
      const std::optional<Scalar> reciprocal = exact_reciprocal(*graph_.scalar(b.id()));
      if (reciprocal) return emit(Op::kMul, {a, constant(*reciprocal)});
    }
    if (op == Op::kCast) {
      if (dtype == result) return a;
      const std::optional<Value> source = through(Op::kCast, a);
      if (source && is_lossless(source->dtype(), dtype)) return emit(op, {*source}, {attr::kDstType(result)});
    }
    return std::nullopt;
  }

  std::optional<Value> structural(Op op, const Values& operands, const Attributes& attrs, const TensorType& type) {
    if (op == Op::kConstant) return uniform(attrs[attr::kValue], type);
    if (op == Op::kCount && element_count(attrs[attr::kShape]).is_static()) {
      return constant(Scalar::wrap(type.dtype, element_count(attrs[attr::kShape]).value()));
    }
    if (operands.empty()) return std::nullopt;
    const Value x = operands[0];
    const Extent count = x.type().stored_count();
    if (op == Op::kCheckedIndex && is_constant_within(x, attrs[attr::kRange])) return x;
    if (op == Op::kReshape) return reshape(x, attrs, type);
    if (op == Op::kTranspose) return transpose(x, attrs[attr::kPerm], type);
    if (op == Op::kBroadcastTo && through(op, x)) return emit(op, {*through(op, x)}, attrs);
    const bool only_grows = op == Op::kBroadcastTo || op == Op::kPad || op == Op::kConcat;
    if (only_grows && count == type.stored_count()) return fit(x, type);
    return std::nullopt;
  }

  bool is_constant_within(Value indices, const Shape& range) const {
    const Node* constant = graph_.defined_by(through(Op::kBroadcastTo, indices).value_or(indices).id(), Op::kConstant);
    if (constant == nullptr || !range[1].is_static() || !range[0].is_static()) return false;
    const Tensor& known = constant->attrs[attr::kValue];
    for (int64_t i = 0; i < known.size(); ++i) {
      if (known.at(i).real() < range[0].value() || known.at(i).real() >= range[1].value()) return false;
    }
    return true;
  }

  std::optional<Value> uniform(const Tensor& tensor, const TensorType& type) {
    const std::string_view bytes = tensor.chars();
    const bool repeats = tensor.size() > 1 && bytes.starts_with(bytes.substr(byte_size(type.dtype)));
    return repeats ? std::optional(filled(tensor.at(0), type)) : std::nullopt;
  }

  std::optional<Value> reshape(Value x, const Attributes& attrs, const TensorType& type) {
    if (x.type() == type) return x;
    if (const std::optional<Value> source = through(Op::kReshape, x)) return emit(Op::kReshape, {*source}, attrs);
    const std::optional<Scalar> scalar = splat(x);
    if (!scalar || type.layout != Layout::kRowMajor) return std::nullopt;
    return type.stored_count() == 1 ? constant(*scalar, type.shape) : filled(*scalar, type);
  }

  std::optional<Value> transpose(Value x, Ints perm, const TensorType& type) {
    const Shape shape = x.shape();
    Ints moved;
    for (int64_t& axis : perm) {
      axis = static_cast<int64_t>(normalize_axis(axis, shape.size()));
      if (shape[axis] != 1) moved.push_back(axis);
    }
    if (std::ranges::is_sorted(moved)) return fit(x, type);
    const Node* inner = graph_.defined_by(x.id(), Op::kTranspose);
    if (inner == nullptr || !is_here(*inner)) return std::nullopt;
    for (int64_t& axis : perm) axis = inner->attrs[attr::kPerm][axis];
    return emit(Op::kTranspose, {Value(builder_, inner->operands[0])}, {attr::kPerm(perm)});
  }

  Builder& builder_;
  const Graph& graph_;
  std::unordered_multimap<size_t, Value> known_;
};

Graph apply_rules(const Graph& graph) {
  std::optional<Simplifier> simplifier;
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) {
    if (!node.op->basic) return builder.copy(graph, node, operands);
    if (!simplifier) simplifier.emplace(builder);
    return Values{simplifier->emit(*node.op->basic, operands, node.attrs, graph.type(node.result()))};
  });
}

Graph drop_dead_nodes(Graph graph) {
  std::vector<bool> is_live(graph.value_count());
  // We cannot see what an operator that is not basic does besides its results.
  const auto is_needed = [&](const Node& node) { return !node.op->basic || is_live[node.result()]; };
  for (const Port& result : graph.results()) is_live[result.value] = true;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (!is_needed(*node)) continue;
    for (const ValueId operand : node->operands) is_live[operand] = true;
  }
  if (std::ranges::all_of(graph.nodes(), is_needed)) return graph;
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) {
    return is_needed(node) ? builder.copy(graph, node, operands) : Values{};
  });
}

}  // namespace

Graph simplify(const Graph& graph) { return drop_dead_nodes(apply_rules(graph)); }

}  // namespace gkfuse
