#include "dialects/imperative/from_graph.h"

#include <algorithm>

#include "dialects/imperative/table_call.h"
#include "expanders/expand.h"
#include "expanders/operators.h"

namespace gkfuse {
namespace {

bool is_unnamed(const Extent& extent) { return extent.as_symbol().value_or("").starts_with('$'); }

/// The symbols that the statements will spell out, rather than get from their operands.
std::vector<std::string> stated_symbols(const Graph& graph) {
  std::vector<std::string> names;
  const auto collect = [&](const Shape& shape) {
    for (const Extent& extent : shape) extent.collect_symbols(names);
  };
  for (const Port& input : graph.inputs()) {
    for (const Extent& extent : graph.type(input.value).stored_shape()) {
      if (!is_unnamed(extent)) collect({extent});
    }
  }
  for (const Node& node : graph.nodes()) {
    for (const Attribute& attribute : node.attrs) {
      if (const auto* shape = std::get_if<Shape>(&attribute.value)) collect(*shape);
    }
    if (!node.is(Op::kReshape) && node.op->kind != OpKind::kOpaque) continue;
    for (const ValueId result : node.results) collect(graph.type(result).stored_shape());
  }
  return names;
}

/// In basic operators if it has blocked layouts, and with a name for each extent that needs one. The others are each an
/// extent of its own again, so that one which turns out to be 1 broadcasts.
Graph prepared(const Graph& given) {
  Graph graph = inline_kernels(given);
  if (has_blocked_values(graph)) graph = expand(graph);
  Bindings names;
  for (const std::string& symbol : stated_symbols(graph)) {
    if (symbol.starts_with('$')) names[symbol] = Extent::symbol("unnamed" + symbol.substr(1));
  }
  graph.substitute(names);
  return graph;
}

/// By value. Being an output counts as a read after the last node.
std::vector<NodeId> last_readers(const Graph& graph) {
  std::vector<NodeId> readers(graph.value_count());
  for (NodeId id = 0; id < graph.nodes().size(); ++id) {
    for (const ValueId operand : graph.nodes()[id].operands) readers[operand] = id;
  }
  for (const Port& output : graph.outputs()) readers[output.value] = graph.nodes().size();
  return readers;
}

class Converter {
 public:
  explicit Converter(const Graph& graph) : graph_(graph), program_(graph.name), mapped_(graph.value_count()) {}

  ImperativeGraph convert() {
    for (const Port& input : graph_.inputs()) add_input(input);
    const std::vector<NodeId> readers = last_readers(graph_);
    for (NodeId id = 0; id < graph_.nodes().size(); ++id) {
      const Node& node = graph_.nodes()[id];
      std::vector<ValueId> operands;
      for (const ValueId operand : node.operands) operands.push_back(mapped_[operand]);
      for (const Update& update : node.updates()) {
        if (const ValueId old = node.operands[update.operand]; readers[old] > id) keep_copy(old, node.source);
      }
      const std::vector<ValueId> results = add(node, std::move(operands));
      for (size_t i = 0; i < node.results.size(); ++i) mapped_[node.results[i]] = results[i];
    }
    for (const Port& output : graph_.outputs()) program_.add_output(mapped_[output.value], output.name);
    return std::move(program_);
  }

 private:
  void add_input(const Port& input) {
    Shape shape = graph_.type(input.value).stored_shape();
    std::ranges::replace_if(shape, is_unnamed, -1);
    Ints open;
    for (const Extent& extent : shape) open.push_back(extent.is_static() ? extent.value() : -1);
    mapped_[input.value] = program_.add_input(input.name, program_.type_for(graph_.type(input.value).dtype, open));
    program_.declare_shape(mapped_[input.value], shape);
  }

  /// For those who read a value after an update has replaced it.
  void keep_copy(ValueId value, const Source& source) {
    const auto identity = builtin_operators().at("Identity").shared();
    mapped_[value] = results_of(program_.add(table_call(program_, source, identity, {mapped_[value]}, {})))[0];
  }

  std::vector<ValueId> add(const Node& node, std::vector<ValueId> operands) {
    if (node.is(Op::kConstant)) return {program_.add_constant(node.attrs[attr::kValue], node.source)};
    if (node.op->kind == OpKind::kOpaque) {
      return results_of(program_.add_declared({node.source, std::move(operands), {}, "only its host can run it"},
                                              graph_.types(node.results)));
    }
    const Attributes attrs =
        node.is(Op::kReshape) ? Attributes{attr::kShape(graph_.type(node.result()).stored_shape())} : node.attrs;
    std::vector<DType> rounded;
    for (const ValueId result : node.results) rounded.push_back(graph_.type(result).dtype);
    return results_of(program_.add(table_call(program_, node.source, node.op, std::move(operands), attrs, rounded)));
  }

  std::vector<ValueId> results_of(NodeId id) const { return program_.skeleton().nodes()[id].results; }

  const Graph& graph_;
  ImperativeGraph program_;
  std::vector<ValueId> mapped_;
};

}  // namespace

ImperativeGraph to_imperative(const Graph& graph) { return Converter(prepared(graph)).convert(); }

}  // namespace gkfuse
