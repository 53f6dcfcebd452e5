#include "dialects/imperative/views.h"

#include <algorithm>

#include "ir/notation.h"

namespace gkfuse {
namespace {

Ints inverse_of(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t axis = 0; axis < std::ssize(perm); ++axis) inverse[normalize_axis(perm[axis], perm.size())] = axis;
  return inverse;
}

/// The same for a view that is one basic operator.
Value undo(const Node& node, Value operand, Value content) {
  if (node.is(Op::kTranspose)) return transpose(content, inverse_of(node.attrs[attr::kPerm]));
  if (node.is(Op::kSlice)) return embed(operand, content, node.attrs[attr::kBegin], node.attrs[attr::kStrides]);
  const bool keeps_size = element_count(operand.shape()) == element_count(content.shape());
  if (node.is(Op::kReshape) || (node.is(Op::kBroadcastTo) && keeps_size)) return reshape(content, operand.shape());
  throw Unsupported("it writes through a view that is made by {}", node.op->name);
}

}  // namespace

Value write_through(Value view, Value base, Value content) {
  Builder& builder = base.builder();
  while (view != base) {
    const std::optional<NodeId> producer = builder.graph().producer(view.id());
    if (!producer || builder.graph().nodes()[*producer].operands.empty()) {
      throw Unsupported("it writes through a view that is not made of its base");
    }
    const Node node = builder.graph().nodes()[*producer];
    Values operands;
    for (const ValueId operand : node.operands) operands.emplace_back(builder, operand);
    if (node.op->basic) {
      content = undo(node, operands[0], content);
      view = operands[0];
    } else {
      view = apply_formula(*node.op, operands,
                           node.attrs)[std::ranges::find(node.results, view.id()) - node.results.begin()];
    }
  }
  return content;
}

}  // namespace gkfuse
