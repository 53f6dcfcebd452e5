#include "ir/two_passes.h"

#include <algorithm>
#include <cmath>

#include "ir/notation.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

Value place_in_two_passes(Op extreme, Value x, const Attributes& attrs) {
  Builder& builder = x.builder();
  const Ints axes = reduced_axis_list(attrs, x.rank());
  const Shape box = reduced_shape(attrs, x.shape());
  const Value places = cast(reshape(places_along(builder, {element_count(box)}, 0), box), attrs[attr::kDstType]);
  const Value wins = binary(Op::kLogicalOr, binary(Op::kEqual, x, reduce(extreme, x, axes)), unary(Op::kIsNan, x));
  return reduce(Op::kReduceMin, select(wins, places, builder.constant(places.dtype(), INFINITY)), axes);
}

bool carries_several(const Node& node) { return node.op->basic && carries_several_values(*node.op->basic); }

}  // namespace

Value variance_in_two_passes(Value x, const Ints& axes) {
  const Extent count = element_count(reduced_shape({attr::kAxes(axes), attr::kSkipMode(true)}, x.shape()));
  const auto mean = [&](Value terms) { return sum(terms, axes) / number_of(x.builder(), count, x.dtype()); };
  const Value centered = x - mean(x);
  return mean(centered * centered);
}

std::optional<Graph> in_two_passes(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), carries_several)) return std::nullopt;
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) -> Values {
    if (!carries_several(node)) return builder.copy(graph, node, operands);
    const Value x = operands[0];
    const Value result =
        node.is(Op::kReduceVariance)
            ? variance_in_two_passes(x, reduced_axis_list(node.attrs, x.rank()))
            : place_in_two_passes(node.is(Op::kReduceArgMax) ? Op::kReduceMax : Op::kReduceMin, x, node.attrs);
    return {reshape(result, graph.type(node.result()).shape)};
  });
}

}  // namespace gkfuse
