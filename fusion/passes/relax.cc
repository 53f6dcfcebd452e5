#include "fusion/passes/relax.h"

#include <algorithm>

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

}  // namespace

Graph relax(const Graph& graph) {
  return rewrite(graph, [&](Builder& builder, const Node& node, Values operands) -> Values {
    const std::optional<Op> op = node.op->basic;
    if (!op || !(is_elementwise(*op) || is_reduction(*op))) return builder.copy(graph, node, operands);
    std::ranges::transform(operands, operands.begin(), unrounded);
    const Value result = op == Op::kDiv && has_cheap_reciprocal(operands[0], operands[1])
                             ? operands[0] * (1 / operands[1])
                             : builder.emit(*op, operands, node.attrs);
    return {cast(result, graph.type(node.result()).dtype)};
  });
}

}  // namespace gkfuse
