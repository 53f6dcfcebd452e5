#include "formats/formulas/user_operators.h"

#include <set>

#include "formats/files.h"
#include "formats/formulas/evaluator.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

/// In a definition, an unknown operator is the user's mistake.
const OpDef& find_callee(const OpTable& table, const std::string& name) {
  try {
    return table.at(name);
  } catch (const Unsupported& error) {
    throw BadInput("{}", error.what());
  }
}

/// Finds the operators that an expression calls, and what is wrong with it whatever the operands are.
void resolve(const Expression& expression, const OpTable& table, const std::set<std::string>& names, Callees& callees) {
  for (const Expression& part : expression.parts) resolve(part, table, names, callees);
  const std::string& name = expression.name;
  if (expression.kind == Expression::Kind::kName && !names.contains(name)) throw BadInput("'{}' is not defined", name);
  if (expression.kind != Expression::Kind::kCall || is_builtin_function(name)) return;
  const OpDef& op = find_callee(table, name);
  if (op.kind == OpKind::kOpaque) throw BadInput("a formula cannot call {}: {}", name, op.note);
  if (!op.updates.empty()) throw BadInput("a formula cannot call {}; assign to an operand that is marked inout", name);
  for (const std::string& keyword : expression.keywords) {
    if (op.find_attr(keyword) == nullptr) throw BadInput("{} has no attribute '{}'", name, keyword);
  }
  callees[name] = op.shared();
}

void add_operand(const Parameter& operand, const Definition& definition, OpDef& op) {
  const bool is_written = operand.annotation == "inout";
  if (!operand.annotation.empty() && !is_written) throw BadInput("an operand can only be marked inout");
  if (operand.fallback && !evaluate_constant(*operand.fallback, definition).is_none()) {
    throw BadInput("an operand's default can only be None; attributes follow a '*'");
  }
  if (is_written && (operand.fallback || operand.is_repeated)) throw BadInput("a written operand must always be there");
  if (!operand.fallback && op.min_operands() < op.operands.size()) throw BadInput("it follows an optional operand");
  if (is_written) op.updates.push_back({op.updates.size(), op.operands.size()});
  op.operands.push_back(operand.name + (operand.fallback ? "?" : "") + (operand.is_repeated ? "..." : ""));
}

AttrDef attribute_of(const Parameter& attribute, const Definition& definition) {
  static const std::map<std::string, AttrValue> types = {
      {"bool", false}, {"int", int64_t{0}}, {"float", 0.0}, {"str", std::string()}, {"list", Ints{}}};
  if (Marks::is_name(attribute.name)) throw BadInput("its name is that of a mark");
  const Item fallback = attribute.fallback ? evaluate_constant(*attribute.fallback, definition) : Item{};
  constexpr std::array kTypeOfItem = {"", "bool", "int", "float", "str", "list", ""};
  const auto type =
      types.find(attribute.annotation.empty() ? kTypeOfItem[fallback.content.index()] : attribute.annotation);
  if (type == types.end()) throw BadInput("it needs a default, or one of the types bool, int, float, str and list");
  return {attribute.name, attribute.fallback ? to_attribute(type->second, fallback) : type->second,
          !attribute.fallback};
}

/// The attributes' names stay in `definition`, which the formula keeps alive.
OpDef operator_of(const std::shared_ptr<const Definition>& definition, const OpTable& table) {
  OpDef op{.name = definition->name, .widens = false, .note = definition->note, .text = definition->text};
  std::set<std::string> names;
  for (const std::vector<Parameter>* parameters : {&definition->operands, &definition->attributes}) {
    for (const Parameter& parameter : *parameters) {
      in_context(fmt::format("line {}: '{}' of {}", definition->line, parameter.name, op.name), [&] {
        if (!names.insert(parameter.name).second) throw BadInput("it is named twice");
        if (parameters == &definition->operands) {
          add_operand(parameter, *definition, op);
        } else {
          op.attrs.push_back(attribute_of(parameter, *definition));
        }
      });
    }
  }
  if (op.min_operands() == 0) throw BadInput("line {}: {} needs an operand", definition->line, op.name);
  Callees callees;
  for (const FormulaStatement& statement : definition->body) {
    in_context(fmt::format("line {}", statement.line), [&] {
      for (const Expression* part : {&statement.condition, &statement.value}) resolve(*part, table, names, callees);
    });
    names.insert(statement.targets.begin(), statement.targets.end());
  }
  for (const auto& [name, callee] : callees) op.callees.push_back(callee);
  op.formula = [definition, callees](const Values& operands, const Attributes& attrs) {
    return evaluate_formula(*definition, callees, operands, attrs);
  };
  return op;
}

class Collector {
 public:
  std::vector<std::string> texts;

  void visit(const Graph& graph) {
    for (const Node& node : graph.nodes()) node.kernel ? visit(node.kernel->body) : visit(*node.op);
  }

 private:
  void visit(const OpDef& op) {
    const auto [entry, is_new] = seen_.emplace(op.name, &op);
    if (entry->second != &op && !(op.text.empty() && entry->second->text.empty())) {
      throw BadInput("the graph has two operators that are named '{}'", op.name);
    }
    if (!is_new) return;
    for (const auto& callee : op.callees) visit(*callee);
    if (!op.text.empty()) texts.push_back(op.text);
  }

  std::map<std::string_view, const OpDef*> seen_;
};

}  // namespace

OpTable with_user_operators(OpTable table, std::string_view text) {
  for (Definition& definition : parse_definitions(without_byte_order_mark(text))) {
    table = table.with(operator_of(std::make_shared<const Definition>(std::move(definition)), table));
  }
  return table;
}

std::vector<std::string> user_definitions(const Graph& graph) {
  Collector collector;
  collector.visit(graph);
  return collector.texts;
}

}  // namespace gkfuse
