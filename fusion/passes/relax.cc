#include "fusion/passes/relax.h"

#include "ir/notation.h"

namespace gkfuse {
namespace {

/// As float32, and from before its rounding if there was one.
Value unrounded(Value x) {
  if (!is_half(x.dtype())) return x;
  const Graph& graph = x.builder().graph();
  const Node* rounding = graph.defined_by(x.id(), Op::kCast);
  const bool was_wide = rounding != nullptr && graph.type(rounding->operands[0]).dtype == DType::kFloat32;
  return was_wide ? Value(x.builder(), rounding->operands[0]) : cast(x, DType::kFloat32);
}

bool has_cheap_reciprocal(Value dividend, Value divisor) {
  return is_float(divisor.dtype()) &&
         divisor.type().stored_count().estimate() < dividend.type().stored_count().estimate();
}

/// By value: whether a product reads it, as it is or after moves.
std::vector<bool> factors_of(const Graph& graph) {
  std::vector<bool> is_factor(graph.value_count());
  for (NodeId id = graph.nodes().size(); id-- > 0;) {
    const Node& node = graph.nodes()[id];
    const std::optional<Op> op = node.op->basic;
    const bool moves = op && !is_elementwise(*op) && !is_reduction(*op);
    if (!node.is(Op::kContract) && !(moves && is_factor[node.result()])) continue;
    for (const ValueId operand : node.operands) is_factor[operand] = true;
  }
  return is_factor;
}

/// Empty unless `op` makes x.
std::optional<Value> operand_of(std::optional<Value> x, Op op, size_t place = 0) {
  const Node* node = x ? x->builder().graph().defined_by(x->id(), op) : nullptr;
  return node != nullptr ? std::optional(Value(x->builder(), node->operands[place])) : std::nullopt;
}

bool rounds_a_product(Value x) { return operand_of(operand_of(x, Op::kCast), Op::kContract).has_value(); }

/// Whether `total` is `op` of x along its last axis.
bool is_of_each_row(std::optional<Value> total, Op op, std::optional<Value> x) {
  if (!x || x->rank() == 0 || operand_of(total, op) != x) return false;
  Shape rows = x->shape();
  rows.back() = 1;
  return total->shape() == rows;
}

/// The product of a softmax in half precision, with the division of each row moved after it. That saves a pass over
/// long rows. A row's greatest weight is 1 before the division, so the rounding loses no more than it did after it.
std::optional<Value> normalised_afterwards(Value softmax, Value values) {
  const std::optional<Value> rounded = operand_of(softmax, Op::kCast);
  const std::optional<Value> weights = operand_of(operand_of(rounded, Op::kCast), Op::kMul, 0);
  const std::optional<Value> scale = operand_of(operand_of(rounded, Op::kCast), Op::kMul, 1);
  const std::optional<Value> shifted = operand_of(weights, Op::kExp);
  if (!is_of_each_row(operand_of(shifted, Op::kSub, 1), Op::kReduceMax, operand_of(shifted, Op::kSub, 0)) ||
      !is_of_each_row(operand_of(scale, Op::kDiv, 1), Op::kReduceSum, weights) || !is_half(rounded->dtype()) ||
      scale->shape() != operand_of(scale, Op::kDiv, 1)->shape())
    return std::nullopt;
  const Value factor = cast(cast(*weights, rounded->dtype()), softmax.dtype());
  return softmax.builder().emit(Op::kContract, {factor, values}) * *scale;
}

}  // namespace

Graph relax(const Graph& graph, bool multiplies_halves) {
  const std::vector<bool> is_factor = factors_of(graph);
  return rewrite(graph, [&](Builder& builder, const Node& node, Values operands) -> Values {
    const std::optional<Op> op = node.op->basic;
    if (multiplies_halves && op == Op::kContract) {
      if (const std::optional<Value> product = normalised_afterwards(operands[0], operands[1])) return {*product};
    }
    const bool widens_a_factor = multiplies_halves && op == Op::kCast && is_factor[node.result()];
    if (!op || !(is_elementwise(*op) || is_reduction(*op)) || widens_a_factor)
      return builder.copy(graph, node, operands);
    for (Value& x : operands) x = multiplies_halves && rounds_a_product(x) ? cast(x, widened(x.dtype())) : unrounded(x);
    const Value result = op == Op::kDiv && has_cheap_reciprocal(operands[0], operands[1])
                             ? operands[0] * (1 / operands[1])
                             : builder.emit(*op, operands, node.attrs);
    return {cast(result, graph.type(node.result()).dtype)};
  });
}

}  // namespace gkfuse
