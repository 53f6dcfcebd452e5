#include "ir/builder.h"

#include "ir/errors.h"

namespace gkfuse {
namespace {

void check_operand_count(const OpDef& op, size_t count) {
  if (count < op.min_operands() || count > op.max_operands()) {
    throw BadInput("expected the operands ({}), found {}", fmt::join(op.operands, ", "), count);
  }
}

/// A composite has no type rule of its own: its formula is tried on a graph that is then thrown away.
std::vector<TensorType> composite_types(const OpDef& op, const std::vector<TensorType>& operands,
                                        const Attributes& attrs) {
  Builder trial;
  Values inputs;
  for (const TensorType& type : operands) inputs.push_back(trial.input("", {type.dtype, type.shape}));
  std::vector<TensorType> types = types_of(apply_formula(op, inputs, attrs));
  if (types.empty()) throw Unsupported("it would have no result");
  for (TensorType& type : types) type.dtype = rounded_type(op, operands, type.dtype);
  for (const Update& update : op.updates) {
    const TensorType& target = operands[update.operand];
    TensorType& type = types[update.result];
    if (type.shape != target.shape || widened(type.dtype) != widened(target.dtype)) {
      throw UnequalShapes(type.shape, target.shape, "cannot assign {} to '{}', which is {}", to_string(type),
                          op.operands[update.operand], to_string(target));
    }
    type = target;
  }
  return types;
}

/// Rebuilds the nodes of `graph` in `builder`, and returns its outputs.
Values replay_nodes(const Graph& graph, Builder& builder, const Values& inputs, const RewriteRule& rule) {
  Values mapped(graph.value_count());
  for (size_t i = 0; i < inputs.size(); ++i) mapped[graph.inputs()[i].value] = inputs[i];
  Values operands;
  for (const Node& node : graph.nodes()) {
    operands.clear();
    for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
    builder.set_source(node.source);
    const Values results = rule(builder, node, operands);
    for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
  }
  Values outputs;
  for (const Port& output : graph.outputs()) outputs.push_back(mapped[output.value]);
  return outputs;
}

}  // namespace

TensorType Value::type() const { return builder_->graph().type(id_); }
DType Value::dtype() const { return builder_->graph().type(id_).dtype; }
size_t Value::rank() const { return builder_->graph().type(id_).shape.size(); }

Value Builder::emit(Op op, const Values& operands, const Attributes& attrs) {
  return emit(definition(op), operands, attrs)[0];
}

Values Builder::emit(const OpDef& op, const Values& operands, const Attributes& attrs) {
  Attributes complete = op.complete(attrs);
  std::vector<TensorType> types = infer_types(op, types_of(operands), complete);
  return emit_typed(op, operands, std::move(complete), std::move(types));
}

Values Builder::emit_typed(const OpDef& op, const Values& operands, Attributes attrs, std::vector<TensorType> types) {
  Node node;
  node.op = op.shared();
  node.attrs = std::move(attrs);
  node.source = source_.op.empty() ? Source{op.name, "", source_.marks} : source_;
  return add(std::move(node), operands, std::move(types));
}

Values Builder::copy(const Graph& from, const Node& node, const Values& operands) {
  return add(node, operands, from.types(node.results));
}

Values Builder::add(Node node, const Values& operands, std::vector<TensorType> types) {
  node.operands.clear();
  for (const Value operand : operands) node.operands.push_back(operand.id());
  Values results;
  for (const ValueId id : graph_.add_node(std::move(node), std::move(types)).results) results.emplace_back(*this, id);
  return results;
}

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value value : values) types.push_back(value.type());
  return types;
}

std::vector<TensorType> infer_types(const OpDef& op, const std::vector<TensorType>& operands, const Attributes& attrs) {
  if (op.kind == OpKind::kOpaque)
    throw Unsupported("{}", attrs[attr::kReason].empty() ? op.note : attrs[attr::kReason]);
  check_operand_count(op, operands.size());
  return op.basic ? std::vector{op.type_rule(operands, attrs)} : composite_types(op, operands, attrs);
}

Attributes with_open_extents(const OpDef& op, const std::vector<TensorType>& operands, Attributes attrs) {
  if (operands.empty() || (op.basic != Op::kReshape && op.basic != Op::kBroadcastTo)) return attrs;
  const Shape& given = operands[0].shape;
  Shape shape = attrs[attr::kShape];
  for (ptrdiff_t back = 1; op.basic == Op::kBroadcastTo && back <= std::min(std::ssize(shape), std::ssize(given));
       ++back) {
    if (shape.end()[-back] == -1) shape.end()[-back] = given.end()[-back];
  }
  attrs.set(attr::kShape(op.basic == Op::kReshape ? resolve_reshape(shape, given) : shape));
  return attrs;
}

Values apply_formula(const OpDef& op, Values operands, const Attributes& attrs) {
  check_operand_count(op, operands.size());
  for (Value& x : operands) {
    if (op.widens && is_half(x.dtype())) x = x.builder().emit(Op::kCast, {x}, {attr::kDstType(DType::kFloat32)});
  }
  return op.formula(operands, attrs);
}

DType rounded_type(const OpDef& op, const std::vector<TensorType>& operands, DType computed) {
  return op.widens && computed == widened(operands[0].dtype) ? operands[0].dtype : computed;
}

Graph rewrite(const Graph& graph, const RewriteRule& rule) {
  Builder builder(graph.name);
  Values inputs;
  for (const Port& input : graph.inputs()) inputs.push_back(builder.input(input.name, graph.type(input.value)));
  const Values outputs = replay_nodes(graph, builder, inputs, rule);
  for (size_t i = 0; i < outputs.size(); ++i) builder.output(graph.outputs()[i].name, outputs[i]);
  return builder.finish();
}

Graph inline_kernels(const Graph& graph) {
  return rewrite(graph, [&](Builder& builder, const Node& node, const Values& operands) {
    if (!node.kernel) return builder.copy(graph, node, operands);
    const Graph& body = node.kernel->body;
    return replay_nodes(body, builder, operands, [&](Builder&, const Node& inner, const Values& inner_operands) {
      return builder.copy(body, inner, inner_operands);
    });
  });
}

}  // namespace gkfuse
