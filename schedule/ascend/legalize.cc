#include "schedule/ascend/legalize.h"

#include <algorithm>

#include "ir/notation.h"
#include "ir/reduction.h"
#include "ir/two_passes.h"

namespace gkfuse::ascend {
namespace {

Tensor counting(const TensorType& type) {
  Tensor table(type);
  for (int64_t i = 0; i < table.size(); ++i) {
    table.set(i, is_integer(type.dtype) ? Scalar::wrap(type.dtype, i) : Scalar::of(type.dtype, i));
  }
  return table;
}

Value product_along(Value x, size_t axis) {
  Shape shape = x.shape();
  Ints begin(shape.size());
  for (int64_t length = shape[axis].value(); length != 1; length = begin[axis]) {
    shape[axis] = begin[axis] = std::max<int64_t>(ceil_div(length, 2), 1);
    Ints tail(shape.size());
    tail[axis] = 2 * begin[axis] - length;
    const Value even = pad(x, Ints(shape.size()), tail, 1);
    x = crop(even, Ints(shape.size()), shape) * crop(even, begin, shape);
  }
  return x;
}

}  // namespace

std::optional<Graph> legalize(const Graph& basic) {
  if (const std::optional<Graph> plain = in_two_passes(basic)) return legalize(*plain).value_or(*plain);
  const auto is_missing = [](const Node& node) {
    return node.is(Op::kIota) || node.is(Op::kReduceProd) || node.is(Op::kCheckedIndex);
  };
  if (std::ranges::none_of(basic.nodes(), is_missing)) return std::nullopt;
  return rewrite(basic, [&](Builder& builder, const Node& node, const Values& operands) -> Values {
    const TensorType& type = basic.type(node.result());
    // The count itself is int64, which the NPU lacks.
    if (node.is(Op::kCast) && basic.defined_by(node.operands[0], Op::kIota) != nullptr) {
      return {builder.constant(counting(type))};
    }
    if (node.is(Op::kCheckedIndex)) return operands;  // A kernel there has no way to fail.
    if (!node.is(Op::kReduceProd)) return builder.copy(basic, node, operands);
    Value product = cast(operands[0], widened(type.dtype));
    for (const int64_t axis : reduced_axis_list(node.attrs, product.rank())) product = product_along(product, axis);
    return {reshape(cast(product, type.dtype), type.shape)};
  });
}

}  // namespace gkfuse::ascend
