// Each read names the memory anew and stands right before its reader, and whatever keeps an input's content copies it
// on the spot. So the result is also right, node by node, for inputs that turn out to overlap. Simplification removes
// the repeats and the copies for inputs that do not.
#include "dialects/imperative/functionalize.h"

#include <algorithm>
#include <unordered_map>

#include "dialects/imperative/hazards.h"
#include "dialects/imperative/views.h"
#include "expanders/operators.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

/// Whether a composite gives a length such as that of `x[:4]`. A later tie may settle which bound holds, and inferring
/// the composite again would forget that. So its formula takes its place.
bool clips(const Graph& graph, const Node& node) {
  if (node.op->basic || node.kernel || !node.op->updates.empty()) return false;
  const auto is_clipped = [](const Extent& extent) {
    return std::ranges::count(extent.factors(), Extent::Factor::Kind::kPositivePart, &Extent::Factor::kind) != 0;
  };
  return std::ranges::any_of(node.results,
                             [&](ValueId result) { return std::ranges::any_of(graph.type(result).shape, is_clipped); });
}

class Functionalizer {
 public:
  Functionalizer(const ImperativeGraph& source, const Assumptions& assumptions)
      : source_(source),
        skeleton_(source.skeleton()),
        assumptions_(assumptions),
        builder_(skeleton_.name),
        contents_(skeleton_.value_count()),
        versions_(skeleton_.value_count()),
        is_written_(skeleton_.value_count()),
        predecessors_(skeleton_.nodes().size()),
        traces_(skeleton_.nodes().size()) {
    for (NodeId id = 0; id < skeleton_.nodes().size(); ++id) {
      for (const ValueId target : source.statement(id).written) has_writes_ = is_written_[source.owner(target)] = true;
    }
    if (std::ranges::none_of(skeleton_.nodes(),
                             [&](const Node& node) { return is_opaque(*skeleton_.producer(node.result())); }))
      return;
    for (const auto& [before, after] : source.orders()) predecessors_[after].push_back(before);
    for (const Hazard& hazard : find_hazards(source)) {
      if (!hazard.follows_write) predecessors_[hazard.after].push_back(hazard.before);
    }
  }

  Functional run() {
    for (size_t i = 0; i < skeleton_.inputs().size(); ++i) add_input(i);
    Values outputs;
    for (NodeId id = 0; id <= skeleton_.nodes().size(); ++id) {
      while (outputs.size() < skeleton_.outputs().size() && source_.output_places()[outputs.size()] == id) {
        const Port& output = skeleton_.outputs()[outputs.size()];
        builder_.set_source({"Copy", output.name});
        outputs.push_back(source_.is_left_in_input(outputs.size()) ? Value() : kept(read(output.value)));
      }
      if (id < skeleton_.nodes().size()) in_context(to_string(source_.statement(id).source), [&] { add_node(id); });
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Port& output = skeleton_.outputs()[i];
      builder_.output(output.name, outputs[i] == Value() ? read(output.value) : outputs[i]);
    }
    std::vector<Shape> shapes;
    for (const Value content : contents_) shapes.push_back(content == Value() ? Shape{} : content.shape());
    return {builder_.finish(), std::move(shapes)};
  }

 private:
  bool is_opaque(NodeId id) const {
    return !source_.statement(id).emit && !source_.statement(id).is_folded && !skeleton_.nodes()[id].is(Op::kConstant);
  }

  void add_input(size_t index) {
    const Port& input = skeleton_.inputs()[index];
    const Variable& variable = source_.variable(input.value);
    TensorType type{skeleton_.type(input.value).dtype, variable.declared};
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (const Extent& tied = skeleton_.type(input.value).shape[axis]; tied.as_symbol()) type.shape[axis] = tied;
      if (!assumptions_.shapes.empty() && assumptions_.shapes[index][axis] != -1)
        type.shape[axis] = assumptions_.shapes[index][axis];
    }
    contents_[input.value] = versions_[input.value] = builder_.input(input.name, type);
    if (variable.expected && assumptions_.trusts_expectations && !is_written_[input.value]) {
      contents_[input.value] = builder_.constant(*variable.expected);
    }
  }

  void add_node(NodeId id) {
    const Node& node = skeleton_.nodes()[id];
    if (source_.statement(id).is_folded && !source_.is_returned(id)) return;
    const Values results = node.is(Op::kConstant)       ? builder_.copy(skeleton_, node, {})
                           : source_.statement(id).emit ? add_statement(id)
                                                        : add_opaque(id);
    traces_[id] = results[0];
    for (size_t i = 0; i < node.results.size(); ++i) {
      const bool is_owner = source_.variable(node.results[i]).sharing == Sharing::kOwner;
      contents_[node.results[i]] = is_owner ? kept(results.at(i)) : results.at(i);
    }
  }

  /// A value that no later write to an input can change.
  Value kept(Value x) {
    if (!has_writes_ || !builder_.graph().is_in_input(x.id())) return x;
    return builder_.emit(Op::kReshape, {x}, {attr::kShape(x.shape())});
  }

  Value read(ValueId value) {
    value = source_.without_aliases(value);
    if (source_.variable(value).sharing == Sharing::kOwner) return contents_[value];
    const NodeId id = *skeleton_.producer(value);
    if (!makes_views(source_, id)) return contents_[value];
    if (!views_.contains(id)) {
      const Source reader = builder_.source();
      is_opaque(id) ? add_opaque(id) : add_statement(id);
      builder_.set_source(reader);
    }
    return views_[id][value - skeleton_.nodes()[id].result()];
  }

  Values read_operands(NodeId id) {
    Values operands;
    for (const ValueId operand : source_.statement(id).operands) {
      if (contents_[operand] != Value()) operands.push_back(read(operand));
    }
    return operands;
  }

  void write(ValueId target, Value content) {
    target = source_.without_aliases(target);
    const Variable& variable = source_.variable(target);
    if (variable.sharing == Sharing::kView) {
      if (is_opaque(*skeleton_.producer(target))) return write_unknown(target, content);
      const Value base = read(variable.base);
      return write(variable.base, write_through(read(target), base, content));
    }
    if (versions_[target] != Value())
      return set_version(target, builder_.emit(Op::kAssign, {versions_[target], content}));
    contents_[target] = kept(content);
    views_.clear();
  }

  void set_version(ValueId input, Value version) {
    contents_[input] = versions_[input] = version;
    views_.clear();
  }

  /// Later readers of the memory wait for `cause`.
  void write_unknown(ValueId target, Value cause) {
    Value& content = contents_[source_.owner(target)];
    content = after("Load", content, cause);
    views_.clear();
  }

  Value after(std::string_view op, Value x, Value cause) {
    const Source source = builder_.source();
    builder_.set_source({std::string(op), source.name});
    const Value same = builder_.emit_typed(builtin_operators().at(op), {x, cause}, {attr::kReason("")}, {x.type()})[0];
    builder_.set_source(source);
    return same;
  }

  Values add_opaque(NodeId id) {
    const Statement& statement = source_.statement(id);
    Values operands = read_operands(id);
    for (const NodeId earlier : predecessors_[id]) {
      if (traces_[earlier] != Value() && std::ranges::count(operands, traces_[earlier]) == 0)
        operands.push_back(traces_[earlier]);
    }
    std::vector<TensorType> types;
    for (const ValueId result : skeleton_.nodes()[id].results) {
      types.push_back({skeleton_.type(result).dtype, source_.variable(result).declared});
    }
    const OpDef* named = builtin_operators().find(statement.source.op);
    const OpDef& op = named != nullptr && named->kind == OpKind::kOpaque ? *named : builtin_operators().at("Opaque");
    builder_.set_source(statement.source);
    Values results =
        builder_.emit_typed(op, operands, {attr::kReason(statement.reason)}, tied(std::move(types), ties_));
    for (const ValueId target : statement.written) write_unknown(target, results[0]);
    if (makes_views(source_, id)) views_[id] = results;
    return results;
  }

  Values add_statement(NodeId id) {
    const Statement& statement = source_.statement(id);
    Values operands = read_operands(id);
    builder_.set_source(statement.source);
    for (const NodeId earlier : predecessors_[id]) {
      if (is_opaque(earlier) && !operands.empty() && !makes_views(source_, id)) {
        operands.back() = after("Depend", operands.back(), traces_[earlier]);
      }
    }
    const Body body = infer_body(statement.emit, operands, assumptions_.device);
    for (const Tie& tie : body.ties) builder_.substitute({ties_.emplace_back(tie)});
    Values results = splice(statement, body, operands);
    if (makes_views(source_, id)) views_[id] = results;
    return results;
  }

  Values splice(const Statement& statement, const Body& body, const Values& given) {
    Values mapped(body.graph.value_count());
    for (size_t i = 0; i < given.size(); ++i) mapped[body.operands[i]] = given[i];
    std::vector<NodeId> places;
    for (Node node : body.graph.nodes()) {
      places.push_back(builder_.graph().nodes().size());
      if (mapped[node.result()] != Value()) continue;
      Values operands;
      for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
      if (!node.kernel) node.source = statement.source;
      const Values results = add_writing(statement, body, node, operands);
      for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
    }
    for (const Cut& cut : body.graph.cuts) builder_.add_cut({mapped[cut.value].id(), places[cut.consumer], cut.reason});
    Values results;
    for (const Port& output : body.graph.outputs()) results.push_back(mapped[output.value]);
    return results;
  }

  /// A node keeps its updates in place if they go straight to inputs. Otherwise only its formula is left of it.
  Values add_writing(const Statement& statement, const Body& body, const Node& node, const Values& operands) {
    const std::vector<Update> updates = node.updates();
    const auto target_of = [&](const Update& update) {
      return source_.without_aliases(statement.operands[*body.updated_by(node.results[update.result])]);
    };
    const auto is_direct = [&](const Update& update) {
      return operands[update.operand] == versions_[target_of(update)];
    };
    if (std::ranges::all_of(updates, is_direct) && !clips(body.graph, node)) {
      Values results = builder_.copy(body.graph, node, operands);
      for (const Update& update : updates) set_version(target_of(update), results[update.result]);
      return results;
    }
    Values results = pure_results(body.graph, node, operands);
    for (const Update& update : updates) write(target_of(update), results[update.result]);
    return results;
  }

  Values pure_results(const Graph& body, const Node& node, const Values& operands) {
    if (node.is(Op::kAssign)) return {operands[1]};
    if (node.kernel) {  // Only a dump of a host's fused graph has these, and a kernel can update only an input.
      return builder_.emit_typed(builtin_operators().at("Opaque"), operands,
                                 {attr::kReason("it is a kernel that updates a tensor of the host's")},
                                 body.types(node.results));
    }
    const OpDef& pure = node.is(Op::kAssignRows) ? builtin_operators().at("TensorScatterUpdate") : *node.op;
    Values results = apply_formula(pure, operands, node.attrs);
    for (size_t i = 0; i < results.size(); ++i) results[i] = kept(cast(results[i], body.type(node.results[i]).dtype));
    return results;
  }

  const ImperativeGraph& source_;
  const Graph& skeleton_;
  const Assumptions& assumptions_;
  Builder builder_;
  /// By variable. Only an owner's is kept up to date.
  Values contents_;
  /// By input: its last update in place. It is also the content, unless the host has written there since.
  Values versions_;
  std::vector<bool> is_written_;
  bool has_writes_ = false;
  /// By statement: the views that were made since the last write.
  std::unordered_map<NodeId, Values> views_;
  /// By statement: those that it must follow, and a value to wait for.
  std::vector<std::vector<NodeId>> predecessors_;
  Values traces_;
  std::vector<Tie> ties_;
};

}  // namespace

Functional functionalize(const ImperativeGraph& graph, const Assumptions& assumptions) {
  return Functionalizer(graph, assumptions).run();
}

}  // namespace gkfuse
