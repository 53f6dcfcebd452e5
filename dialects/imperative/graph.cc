#include "dialects/imperative/graph.h"

#include <algorithm>

#include "expanders/expand.h"
#include "expanders/operators.h"

namespace gkfuse {
namespace {

bool fits(const TensorType& declared, const TensorType& inferred) {
  const auto may_be_equal = [](const Extent& a, const Extent& b) { return !a.is_static() || !b.is_static() || a == b; };
  return declared.dtype == inferred.dtype && std::ranges::equal(declared.shape, inferred.shape, may_be_equal);
}

}  // namespace

ImperativeGraph::ImperativeGraph(std::string name, Device device)
    : builder_(std::make_unique<Builder>(std::move(name))), device_(device) {}

TensorType ImperativeGraph::type_for(DType dtype, const Ints& shape) {
  TensorType type{dtype, {}};
  for (const int64_t extent : shape) {
    if (extent < -1) throw BadInput("expected an extent or -1, found {}", extent);
    type.shape.push_back(extent == -1 ? Extent::symbol(fmt::format("${}", symbols_++)) : extent);
  }
  type.bytes();  // Refuses a size that overflows.
  return type;
}

ValueId ImperativeGraph::add_input(std::string name, const TensorType& type) {
  while (!input_names_.insert(name).second) name += fmt::format("_{}", input_names_.size());
  const Value input = builder_->input(std::move(name), type);
  variables_.push_back({type.shape});
  return input.id();
}

ValueId ImperativeGraph::add_constant(Tensor tensor, Source source) {
  builder_->set_source(std::move(source));
  const Value constant = builder_->constant(std::move(tensor));
  variables_.push_back({constant.shape()});
  statements_.push_back({skeleton().nodes().back().source});
  return constant.id();
}

NodeId ImperativeGraph::add(Statement statement, std::span<const TensorType> declared) {
  Values operands;
  for (const ValueId operand : statement.operands) operands.push_back(value(operand));
  const Body body = infer_body(statement.emit, operands, device_);
  const std::vector<Port>& results = body.graph.outputs();
  if (declared.size() > results.size()) throw Unsupported("it has more results than gkfuse's operator");
  std::vector<TensorType> types;
  for (const Port& result : results) {
    const TensorType& type = types.emplace_back(body.graph.type(result.value));
    if (types.size() <= declared.size() && !fits(declared[types.size() - 1], type)) {
      throw Unsupported("it gives {} where gkfuse gives {}", to_string(declared[types.size() - 1]), to_string(type));
    }
  }
  std::vector<ValueId> written;
  for (const Node& node : body.graph.nodes()) {
    for (const Update& update : node.updates()) {
      const std::optional<size_t> operand = body.updated_by(node.results[update.result]);
      if (!operand) throw Unsupported("it updates something that is no tensor of the graph");
      const ValueId target = statement.operands[*operand];
      const bool is_first = node.operands[update.operand] == body.operands[*operand];
      if (is_first && std::ranges::any_of(written, [&](ValueId other) { return owner(other) == owner(target); })) {
        throw Unsupported("it updates one tensor twice");
      }
      written.push_back(target);
    }
  }

  statement.has_composites = !is_plain(body.graph);
  const NodeId id = append(std::move(statement), types);
  for (const Tie& needed : body.ties) tie(needed);
  for (const ValueId target : written) declare_write(id, target);
  for (size_t i = 0; i < results.size(); ++i) {
    const ValueId result = skeleton().nodes()[id].results[i];
    if (i < declared.size()) variables_[result].declared = declared[i].shape;
    if (const std::optional<size_t> operand = body.updated_by(results[i].value)) {
      declare_sharing(result, Sharing::kAlias, statements_[id].operands[*operand]);
    }
  }
  return id;
}

NodeId ImperativeGraph::add_declared(Statement statement, std::vector<TensorType> results) {
  if (results.empty()) results.push_back(token_type());
  return append(std::move(statement), std::move(results));
}

NodeId ImperativeGraph::append(Statement statement, std::vector<TensorType> results) {
  Values named;
  for (const std::vector<ValueId>* list : {&statement.operands, &statement.unread}) {
    for (const ValueId operand : *list) named.push_back(value(operand));
  }
  builder_->set_source(statement.source);
  const Values made =
      builder_->emit_typed(builtin_operators().at("Opaque"), named, {attr::kReason("")}, std::move(results));
  for (const Value result : made) variables_.push_back({result.shape()});
  statements_.push_back(std::move(statement));
  return statements_.size() - 1;
}

void ImperativeGraph::tie(const Tie& tie) { builder_->substitute({ties_.emplace_back(tie)}); }

ImperativeGraph ImperativeGraph::with_inputs_only(std::map<ValueId, ValueId>& mapped) const {
  ImperativeGraph begun(skeleton().name, device_);
  begun.symbols_ = symbols_;
  for (const Port& input : skeleton().inputs()) {
    mapped[input.value] =
        begun.add_input(input.name, {skeleton().type(input.value).dtype, variable(input.value).declared});
    begun.variables_.back() = variable(input.value);
  }
  return begun;
}

void ImperativeGraph::copy(const ImperativeGraph& from, NodeId id, std::map<ValueId, ValueId>& mapped) {
  if (const Node& node = from.skeleton().nodes()[id]; node.is(Op::kConstant)) {
    mapped[node.result()] = add_constant(node.attrs[attr::kValue], node.source);
    return;
  }
  Statement statement = from.statement(id);
  for (ValueId& operand : statement.operands) operand = mapped.at(operand);
  const std::vector<ValueId> written = std::exchange(statement.written, {});
  statement.unread.clear();
  const std::vector<ValueId>& results = from.skeleton().nodes()[id].results;
  const NodeId own = append(std::move(statement), from.skeleton().types(results));
  for (const ValueId target : written) {
    if (mapped.contains(target)) declare_write(own, mapped[target]);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Variable& variable = variables_[mapped[results[i]] = skeleton().nodes()[own].results[i]];
    variable = from.variable(results[i]);
    if (variable.sharing != Sharing::kOwner) variable.base = mapped.at(variable.base);
  }
}

void ImperativeGraph::add_order(NodeId before, NodeId after) {
  if (before >= after || after >= statements_.size()) {
    throw BadInput("expected a node and one that was added later, found {} and {}", static_cast<int32_t>(before),
                   static_cast<int32_t>(after));
  }
  orders_.emplace_back(before, after);
}

void ImperativeGraph::add_output(ValueId value, std::string name) {
  if (name.empty()) {
    name = fmt::format("output{}", skeleton().outputs().size());
    while (input_names_.contains(name)) name += '_';
  }
  builder_->output(std::move(name), this->value(value));
  output_places_.push_back(statements_.size());
}

void ImperativeGraph::declare_shape(ValueId value, const Shape& shape) {
  const Shape unnamed = variable(value).declared;
  const std::optional<NodeId> producer = skeleton().producer(value);
  if ((producer && statements_[*producer].emit) || unnamed != skeleton().type(value).shape) {
    throw BadInput("the extents of value {} are settled already", value);
  }
  const auto is_open = [](const Extent& extent) { return extent.as_symbol().value_or("").starts_with('$'); };
  const auto agrees = [&](const Extent& given, const Extent& named) { return is_open(given) || given == named; };
  if (!std::ranges::equal(unnamed, shape, agrees) ||
      std::ranges::any_of(shape, [](const Extent& extent) { return extent.is_negative_number() && extent != -1; })) {
    throw BadInput("the shape {} does not fit {}", to_string(shape), to_string(skeleton().type(value)));
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!is_open(unnamed[axis]) || shape[axis] == -1) continue;
    variables_[value].declared[axis] = shape[axis];
    if (const std::optional<std::string> name = shape[axis].as_symbol())
      names_.emplace(*name, reference_to(value, axis));
    Extent present = shape[axis];
    for (const Tie& earlier : ties_) present = present.substitute({earlier});
    tie({*unnamed[axis].as_symbol(), present});
  }
}

void ImperativeGraph::declare_sharing(ValueId result, Sharing sharing, ValueId base) {
  const std::optional<NodeId> producer = skeleton().producer(value(result).id());
  if (!producer || std::ranges::count(statements_[*producer].operands, base) == 0) {
    throw BadInput("value {} can share the memory only of an operand of its node", result);
  }
  variables_[result].sharing = sharing;
  variables_[result].base = base;
}

void ImperativeGraph::declare_write(NodeId id, ValueId value) {
  if (id >= statements_.size()) throw BadInput("the graph has no node {}", static_cast<int32_t>(id));
  first_writes_.emplace(without_aliases(value), id);
  if (std::ranges::count(statements_[id].written, value) == 0) statements_[id].written.push_back(value);
}

void ImperativeGraph::declare_expected(ValueId input, Tensor content) {
  if (skeleton().producer(value(input).id())) throw BadInput("value {} is no input", input);
  variables_[input].expected = std::move(content);
}

void ImperativeGraph::leave_all_to_host(const std::string& reason) {
  for (Statement& statement : statements_) {
    if (statement.emit && statement.reason.empty()) statement.reason = reason;
  }
}

Value ImperativeGraph::value(ValueId id) const {
  if (id >= variables_.size()) throw BadInput("the graph has no value {}", static_cast<int32_t>(id));
  return {*builder_, id};
}

Extent ImperativeGraph::extent_of(ValueId value, size_t axis) const {
  const Extent& declared = variable(value).declared[axis];
  return declared.is_static() ? declared : reference_to(value, axis);
}

Ints ImperativeGraph::declared_shape(ValueId value) const {
  Ints shape;
  for (const Extent& extent : variable(value).declared) shape.push_back(extent.is_static() ? extent.value() : -1);
  return shape;
}

ValueId ImperativeGraph::without_aliases(ValueId value) const {
  while (variable(value).sharing == Sharing::kAlias) value = variables_[value].base;
  return value;
}

ValueId ImperativeGraph::owner(ValueId value) const {
  while (variable(value).sharing != Sharing::kOwner) value = variables_[value].base;
  return value;
}

bool ImperativeGraph::is_returned(NodeId id) const {
  return std::ranges::any_of(skeleton().outputs(),
                             [&](const Port& output) { return skeleton().producer(output.value) == id; });
}

bool ImperativeGraph::is_left_in_input(size_t output) const {
  const ValueId named = without_aliases(skeleton().outputs()[output].value);
  const auto write = first_writes_.find(named);
  return !skeleton().producer(named) && write != first_writes_.end() && write->second < output_places_[output];
}

}  // namespace gkfuse
