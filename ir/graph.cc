#include "ir/graph.h"

#include <algorithm>

#include "ir/limits.h"

namespace gkfuse {

std::string to_string(const CallSite& site) {
  if (site.scope.empty() || site.line.empty()) return site.scope + site.line;
  return fmt::format("{} ({})", site.scope, site.line);
}

std::string to_string(const Source& source) {
  const std::string call = source.name.empty() ? source.op : fmt::format("{} '{}'", source.op, source.name);
  return source.site == CallSite{} ? call : fmt::format("{} in {}", call, to_string(source.site));
}

std::vector<Update> Node::updates() const {
  if (!kernel) return op->updates;
  const Graph& body = kernel->body;
  std::vector<Update> found;
  for (size_t result = 0; result < body.outputs().size(); ++result) {
    const ValueId storage = body.storage(body.outputs()[result].value);
    if (body.producer(storage)) continue;
    const auto input = std::ranges::find(body.inputs(), storage, &Port::value);
    found.push_back({result, static_cast<size_t>(input - body.inputs().begin())});
  }
  return found;
}

bool Node::operator==(const Node& other) const {
  const bool same_kernel = kernel && other.kernel ? *kernel == *other.kernel : kernel == other.kernel;
  const bool same_op = op == other.op || (op->name == other.op->name && op->text == other.op->text);
  return same_op && operands == other.operands && results == other.results && attrs == other.attrs &&
         source == other.source && same_kernel;
}

ValueId Graph::add_input(std::string input_name, TensorType type) {
  limit::kRank.check(std::ssize(type.shape));
  const auto value = static_cast<ValueId>(values_.size());
  values_.push_back({std::move(type), std::nullopt, value});
  inputs_.push_back({std::move(input_name), value});
  return value;
}

const Node& Graph::add_node(Node node, std::vector<TensorType> result_types) {
  limit::kOperators.check(std::ssize(nodes_) + 1);
  for (const TensorType& type : result_types) limit::kRank.check(std::ssize(type.shape));
  node.results.clear();
  for (TensorType& type : result_types) {
    node.results.push_back(static_cast<ValueId>(values_.size()));
    values_.push_back({std::move(type), static_cast<NodeId>(nodes_.size()), node.results.back()});
  }
  for (const Update& update : node.updates()) {
    if (update.result >= node.results.size() || update.operand >= node.operands.size()) {
      throw BadInput("{} lacks an operand or a result of its update in place", to_string(node.source));
    }
    values_[node.results[update.result]].storage = storage(node.operands[update.operand]);
  }
  if (node.is(Op::kConstant) && node.results.size() == 1 && node.attrs[attr::kValue].size() == 1) {
    values_.back().scalar = node.attrs[attr::kValue].at(0);
  }
  return nodes_.emplace_back(std::move(node));
}

std::vector<TensorType> Graph::types(const std::vector<ValueId>& values) const {
  std::vector<TensorType> found;
  found.reserve(values.size());
  for (const ValueId value : values) found.push_back(type(value));
  return found;
}

const Node* Graph::defined_by(ValueId value, Op op) const {
  const std::optional<NodeId> node = producer(value);
  return node && nodes_[*node].is(op) ? &nodes_[*node] : nullptr;
}

std::vector<Port> Graph::results() const {
  std::vector<ValueId> latest(values_.size());
  for (ValueId value = 0; value < values_.size(); ++value) latest[storage(value)] = value;
  std::vector<Port> ports = outputs_;
  for (const Port& input : inputs_) {
    if (latest[input.value] != input.value) ports.push_back({input.name, latest[input.value]});
  }
  return ports;
}

bool Graph::has_empty_tensor() const {
  return std::ranges::any_of(values_, [](const ValueInfo& value) { return value.type.stored_count() == 0; });
}

std::vector<std::string> Graph::symbols() const {
  std::vector<std::string> names;
  for (const ValueInfo& value : values_) {
    for (const Extent& extent : value.type.shape) extent.collect_symbols(names);
  }
  for (const Node& node : nodes_) {
    for (const Attribute& attribute : node.attrs) {
      const auto* shape = std::get_if<Shape>(&attribute.value);
      for (size_t axis = 0; shape != nullptr && axis < shape->size(); ++axis) (*shape)[axis].collect_symbols(names);
    }
    if (!node.kernel) continue;
    for (std::string& name : node.kernel->body.symbols()) Extent::symbol(name).collect_symbols(names);
  }
  return names;
}

void Graph::substitute(const Bindings& bindings) {
  for (ValueInfo& value : values_) value.type.shape = gkfuse::substitute(std::move(value.type.shape), bindings);
  for (Node& node : nodes_) {
    node.attrs.substitute(bindings);
    if (!node.kernel) continue;
    Kernel kernel = *node.kernel;
    kernel.body.substitute(bindings);
    node.kernel = std::make_shared<const Kernel>(std::move(kernel));
  }
}

}  // namespace gkfuse
