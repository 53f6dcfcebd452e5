#include "plugin/host/host_graph.h"

#include <algorithm>

#include "expanders/operators.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

void require_sizes(const std::vector<TensorType>& types) {
  for (const TensorType& type : types) {
    if (type.stored_count() == 0) throw Unsupported("it has an empty tensor, or a value that is no tensor");
  }
}

bool is_dynamic(const TensorType& type) { return !type.stored_count().is_static(); }

/// Static operands need none.
std::vector<Tie> ties_for(const OpDef& op, const Values& operands, const Attributes& attrs) {
  std::vector<TensorType> types = types_of(operands);
  if (std::ranges::none_of(types, is_dynamic)) return {};
  return ties_needed(op, std::move(types), attrs);
}

bool fits(const TensorType& declared, const TensorType& inferred) {
  return declared.dtype == inferred.dtype &&
         std::ranges::equal(declared.shape, inferred.shape, [](const Extent& a, const Extent& b) {
           return !a.is_static() || !b.is_static() || a == b;
         });
}

}  // namespace

HostGraph::HostGraph(const HostGraph& other, std::map<NodeId, std::string> reasons)
    : builder_(other.graph()),
      options_(other.options_),
      declared_shapes_(other.declared_shapes_),
      orders_(other.orders_),
      reasons_(std::move(reasons)) {}

ValueId HostGraph::add_input(std::string name, const TensorType& type) {
  while (!input_names_.insert(name).second) name += fmt::format("_{}", input_names_.size());
  const Value input = builder_.input(std::move(name), type);
  declare(input, type);
  return input.id();
}

void HostGraph::declare(Value value, const TensorType& type) {
  if (!is_dynamic(type) && !is_dynamic(value.type())) return;
  Ints& shape = declared_shapes_[value.id()];
  for (const Extent& extent : type.shape) shape.push_back(extent.is_static() ? extent.value() : -1);
}

Ints HostGraph::declared_shape(ValueId value) const {
  const auto declared = declared_shapes_.find(graph().storage(value));
  return declared != declared_shapes_.end() ? declared->second : static_shape(graph().type(value).shape);
}

Values HostGraph::latest(const std::vector<ValueId>& values) {
  Values found;
  for (const ValueId value : values) {
    if (value >= graph().value_count()) throw BadInput("the graph has no value {}", static_cast<int32_t>(value));
    const auto update = latest_.find(graph().storage(value));
    found.emplace_back(builder_, update != latest_.end() ? update->second : value);
  }
  return found;
}

std::vector<TensorType> HostGraph::result_types(const HostNode& node, const OpDef& op, const Values& operands,
                                                const Attributes& attrs, const std::vector<Tie>& ties) const {
  const bool is_disabled = options_.disabled_operators.contains(node.source.op) ||
                           (!op.basic && options_.disabled_passes.contains("expand"));
  if (is_disabled) throw Unsupported("an option leaves it out");
  std::vector<TensorType> types = infer_types(op, tied(types_of(operands), ties), attrs);
  if (node.results.size() > types.size()) throw Unsupported("it has more results than gkfuse's {}", op.name);

  std::vector<bool> is_update(types.size());
  std::unordered_set<ValueId> targets;
  for (const Update& update : op.updates) {
    const ValueId target = graph().storage(operands[update.operand].id());
    if (graph().producer(target)) throw Unsupported("it updates a tensor that is no input of the graph");
    if (!targets.insert(target).second) throw Unsupported("it updates one tensor twice");
    is_update[update.result] = true;
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    const TensorType& declared = node.results[i];
    const bool rounds_freely = !op.basic && op.widens && !is_update[i] && is_float(types[i].dtype);
    if (rounds_freely && widened(declared.dtype) == widened(types[i].dtype)) types[i].dtype = declared.dtype;
    if (!fits(declared, types[i])) {
      throw Unsupported("it gives {} where gkfuse's {} gives {}", to_string(declared), op.name, to_string(types[i]));
    }
  }
  return types;
}

NodeId HostGraph::add_operator(const HostNode& node, const OpDef& op, const Attributes& attrs) {
  const Values operands = latest(node.operands);
  Attributes complete;
  std::vector<TensorType> types;
  std::vector<Tie> ties;
  try {
    complete = op.complete(attrs);
    ties = ties_for(op, operands, complete);
    require_sizes(types_of(operands));
    require_sizes(node.results);
    types = result_types(node, op, operands, complete, ties);
  } catch (const std::runtime_error& refusal) {  // The host may well take operands that are bad input to us.
    return add_opaque(node, refusal.what());
  }
  return emit(node, op, complete, std::move(types), ties);
}

NodeId HostGraph::add_kept(const HostNode& node, const OpDef& op, const Attributes& attrs, std::string reason) {
  if (!options_.exports_for_ascend || !op.updates.empty()) return add_opaque(node, std::move(reason));
  return reasons_.emplace(add_operator(node, op, attrs), std::move(reason)).first->first;
}

NodeId HostGraph::apply(const HostNode& node, const OpDef& op, const Attributes& attrs) {
  const Values operands = latest(node.operands);
  const Attributes complete = with_open_extents(op, types_of(operands), op.complete(attrs));
  const std::vector<Tie> ties = ties_for(op, operands, complete);
  return emit(node, op, complete, result_types(node, op, operands, complete, ties), ties);
}

NodeId HostGraph::emit(const HostNode& node, const OpDef& op, const Attributes& attrs, std::vector<TensorType> types,
                       const std::vector<Tie>& ties) {
  builder_.set_source(node.source);
  const Values results = builder_.emit_typed(op, latest(node.operands), attrs, std::move(types));
  for (const Tie& tie : ties) builder_.substitute({tie});
  builder_.set_source({});
  for (size_t i = 0; i < results.size(); ++i)
    declare(results[i], i < node.results.size() ? node.results[i] : results[i].type());
  for (const Update& update : op.updates) {
    latest_[graph().storage(results[update.result].id())] = results[update.result].id();
  }
  return graph().nodes().size() - 1;
}

NodeId HostGraph::add_opaque(const HostNode& node, std::string reason) {
  const Values operands = latest(node.operands);
  builder_.set_source(node.source);
  const Values results = builder_.emit_typed(builtin_operators().at("Opaque"), operands, {attr::kReason(reason)},
                                             node.results.empty() ? std::vector{token_type()} : node.results);
  builder_.set_source({});
  for (const Value result : results) declare(result, result.type());
  return reasons_.emplace(graph().nodes().size() - 1, std::move(reason)).first->first;
}

void HostGraph::add_order(NodeId before, NodeId after) {
  if (before >= after || after >= graph().nodes().size()) {
    throw BadInput("expected a node and one that was added later, found {} and {}", static_cast<int32_t>(before),
                   static_cast<int32_t>(after));
  }
  orders_.emplace_back(before, after);
}

void HostGraph::add_output(ValueId value, std::string name) {
  if (name.empty()) {
    name = fmt::format("output{}", graph().outputs().size());
    while (input_names_.contains(name)) name += '_';
  }
  builder_.output(std::move(name), latest({value})[0]);
}

}  // namespace gkfuse
