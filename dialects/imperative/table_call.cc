#include "dialects/imperative/table_call.h"

#include <algorithm>

namespace gkfuse {

Values emit_rounded(Builder& builder, const OpDef& op, const Values& operands, Attributes attrs,
                    const std::vector<DType>& rounded) {
  attrs = with_open_extents(op, types_of(operands), std::move(attrs));
  std::vector<TensorType> types = infer_types(op, types_of(operands), attrs);
  for (size_t i = 0; i < std::min(rounded.size(), types.size()) && !op.basic && op.widens; ++i) {
    const bool is_update = std::ranges::count(op.updates, i, &Update::result) > 0;
    if (!is_update && is_float(types[i].dtype) && widened(rounded[i]) == widened(types[i].dtype))
      types[i].dtype = rounded[i];
  }
  return builder.emit_typed(op, operands, std::move(attrs), std::move(types));
}

Statement table_call(const ImperativeGraph& graph, Source source, const std::shared_ptr<const OpDef>& op,
                     std::vector<ValueId> operands, const Attributes& attrs, std::vector<DType> rounded) {
  const auto count = std::ssize(operands);
  Attributes settings = op->complete(attrs);
  ShapeOperands shapes;
  for (const Attribute& attribute : op->complete(attrs)) {
    if (!std::holds_alternative<Shape>(attribute.value)) continue;
    Shape shape = std::get<Shape>(attribute.value);
    for (Extent& extent : shape) shapes.note(extent = graph.referring(extent), operands);
    settings.set({attribute.name, std::move(shape)});
  }
  const auto emit = [=, rounded = std::move(rounded)](Builder& builder, const Values& all, Device /*device*/) {
    Attributes present = settings;
    present.substitute(shapes.bind(all));
    return emit_rounded(builder, *op, {all.begin(), all.begin() + count}, std::move(present), rounded);
  };
  return {.source = std::move(source),
          .operands = std::move(operands),
          .emit = emit,
          .only_reshapes = op->basic == Op::kReshape};
}

}  // namespace gkfuse
