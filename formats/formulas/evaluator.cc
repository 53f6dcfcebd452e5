#include "formats/formulas/evaluator.h"

#include <algorithm>

#include "expanders/division.h"
#include "ir/limits.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

using Kind = Expression::Kind;

/// Formulas that each call the one before twice would otherwise fill the memory, or never end.
constexpr Limit kNodes{100'000, "operators in a formula"};
constexpr Limit kSteps{100'000, "steps in a formula and those that it calls"};
constexpr Limit kDepth{32, "formulas that call each other"};

/// Counts the work of a formula, which reaches the ones that it calls only through their `OpDef`.
class Budget {
 public:
  Budget() {
    kDepth.check(depth_ + 1);
    if (depth_++ == 0) steps_ = 0;
  }
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { --depth_; }

  static void spend() { kSteps.check(++steps_); }

 private:
  static inline thread_local int64_t depth_ = 0;
  static inline thread_local int64_t steps_ = 0;
};

Op operator_of(std::string_view sign, size_t operand_count) {
  using enum Op;
  if (operand_count == 1) return sign == "-" ? kNeg : kLogicalNot;
  static const std::map<std::string_view, Op> ops = {
      {"+", kAdd},           {"-", kSub},        {"*", kMul},        {"/", kDiv},
      {"//", kFloorDiv},     {"%", kFloorMod},   {"**", kPow},       {"==", kEqual},
      {"!=", kNotEqual},     {"<", kLess},       {"<=", kLessEqual}, {">", kGreater},
      {">=", kGreaterEqual}, {"&", kLogicalAnd}, {"|", kLogicalOr},  {"@", kContract}};
  return ops.at(sign);
}

/// What a sign applies to tensors.
const OpDef& as_in_numpy(Op op) {
  if (op == Op::kDiv) return true_divide_op();
  if (op == Op::kFloorDiv) return floor_divide_op();
  return op == Op::kFloorMod ? remainder_op() : definition(op);
}

Item fold_as_in_python(Op op, const Items& numbers) {
  Item folded = fold_numbers(op, numbers);
  if (op != Op::kFloorDiv || folded.as<double>() == nullptr) return folded;
  return {floor_divide(numbers[0].real(), numbers[1].real())};
}

Item builtin(std::string_view name, const Item& x) {
  if (name == "shape") return Item::of(x.tensor().shape());
  if (name == "rank") return {Extent(std::ssize(x.tensor().shape()))};
  if (name == "dtype") return {std::string(to_string(x.tensor().dtype()))};
  return {name == "len" ? Extent(std::ssize(x.list())) : element_count(x.shape())};
}

Item part_of(const Items& list, const Items& bounds) {
  if (bounds.size() == 1) return list[normalize_axis(bounds[0].extent().value(), list.size())];
  const auto place = [&](const Item& bound, int64_t otherwise) {
    const int64_t index = bound.is_none() ? otherwise : bound.extent().value();
    return list.begin() + std::clamp<int64_t>(index < 0 ? index + std::ssize(list) : index, 0, std::ssize(list));
  };
  const auto first = place(bounds[0], 0);
  return {Items(first, std::max(first, place(bounds[1], INT64_MAX)))};
}

class Evaluator {
 public:
  Evaluator(Builder& builder, const Callees& callees, const Definition& definition)
      : builder_(builder),
        callees_(callees),
        widens_(!definition.is_stepwise),
        has_basic_division_(definition.has_basic_division) {}

  NamedItems variables;

  /// What it returns, if it does.
  std::optional<Item> run(const FormulaStatement& statement) {
    const bool holds = truth(statement.condition);
    if (statement.kind == FormulaStatement::Kind::kReturn)
      return holds ? std::optional(evaluate(statement.value)) : std::nullopt;
    if (statement.kind == FormulaStatement::Kind::kAssert) {
      if (!holds) throw BadInput("{}", to_string(evaluate(statement.value)));
      return std::nullopt;
    }
    const Item value = evaluate(statement.value);
    const Items values = statement.targets.size() == 1 ? Items{value} : value.list();
    if (values.size() != statement.targets.size()) {
      throw BadInput("there are {} values for {} names", values.size(), statement.targets.size());
    }
    for (size_t i = 0; i < values.size(); ++i) variables[statement.targets[i]] = values[i];
    return std::nullopt;
  }

  Item evaluate(const Expression& expression) {
    Budget::spend();
    const std::string& name = expression.name;
    if (expression.kind == Kind::kLiteral) return expression.literal;
    if (expression.kind == Kind::kName) {
      if (!variables.contains(name)) throw BadInput("'{}' is not defined", name);
      return variables[name];
    }
    if (expression.kind == Kind::kOperator && name == "not") return {!truth(expression.parts[0])};
    if (expression.kind == Kind::kOperator && (name == "and" || name == "or")) {
      return {truth(expression.parts[0]) == (name == "or") ? name == "or" : truth(expression.parts[1])};
    }
    Items parts;
    parts.reserve(expression.parts.size());
    for (const Expression& part : expression.parts) parts.push_back(evaluate(part));
    if (expression.kind == Kind::kList) return checked_list(std::move(parts));
    if (expression.kind == Kind::kOperator) return operate(name, parts);
    return in_context(name, [&] { return call(expression, parts); });
  }

 private:
  bool truth(const Expression& expression) {
    const Item item = evaluate(expression);
    if (!item.is_number())
      throw BadInput("expected a condition on shapes, types or attributes, found {}", to_string(item));
    return item.real() != 0;
  }

  Item operate(const std::string& sign, const Items& parts) {
    if (sign[0] == '[') {
      if (parts[0].as<Value>() != nullptr) throw BadInput("a tensor takes no index; use StridedSlice or Gather");
      return part_of(parts[0].list(), {parts.begin() + 1, parts.end()});
    }
    const Op op = operator_of(sign, parts.size());
    if (op != Op::kContract && std::ranges::all_of(parts, &Item::is_number)) {
      return has_basic_division_ ? fold_numbers(op, parts) : fold_as_in_python(op, parts);
    }
    const bool computes =
        std::ranges::all_of(parts, [](const Item& x) { return x.is_number() || x.as<Value>() != nullptr; });
    if (!computes && (op == Op::kEqual || op == Op::kNotEqual)) return {(parts[0] == parts[1]) == (op == Op::kEqual)};
    if (op != Op::kAdd || parts[0].as<Items>() == nullptr) {
      return apply(has_basic_division_ ? definition(op) : as_in_numpy(op), parts, {});
    }
    Items whole = parts[0].list();
    std::ranges::copy(parts[1].list(), std::back_inserter(whole));
    return checked_list(std::move(whole));
  }

  Item call(const Expression& expression, Items arguments) {
    if (is_builtin_function(expression.name)) {
      if (arguments.size() != 1) throw BadInput("expected one argument");
      return builtin(expression.name, arguments[0]);
    }
    if (!callees_.contains(expression.name)) throw BadInput("no operator can be called here");
    NamedItems named;
    for (auto keyword = expression.keywords.rbegin(); keyword != expression.keywords.rend(); ++keyword) {
      named[*keyword] = arguments.back();
      arguments.pop_back();
    }
    return apply(*callees_.at(expression.name), arguments, named);
  }

  /// In `pixels / 256`, the number is no uint8.
  void give_numbers_their_type(const OpDef& op, Items& arguments) {
    const auto holds_floats = [](const Item& x) { return x.as<Value>() != nullptr && is_float(x.tensor().dtype()); };
    if (std::ranges::any_of(arguments, holds_floats)) return;
    for (Item& argument : arguments) {
      const std::optional<DType> dtype = type_of_number_beside_integers(op, argument.as<double>() != nullptr);
      if (dtype && argument.is_number()) argument = {to_tensor(builder_, argument, *dtype)};
    }
  }

  /// Half-precision values keep their types, and each step works on what they were before they were rounded.
  Item apply(const OpDef& op, Items arguments, const NamedItems& named) {
    give_numbers_their_type(op, arguments);
    BoundCall bound = bind_call(builder_, op, arguments, named);
    const bool widens = widens_ && std::ranges::any_of(bound.operands, is_half, &Value::dtype);
    // Only then are the types needed beforehand. Each inference runs the callee again, and so do those within it.
    const std::vector<TensorType> types =
        widens || op.text.empty() ? infer_types(op, types_of(bound.operands), bound.attrs) : std::vector<TensorType>();
    if (widens) bound = bind_call(builder_, op, unrounded({arguments}).list(), named);
    const Values values =
        op.basic ? builder_.emit(op, bound.operands, bound.attrs) : apply_formula(op, bound.operands, bound.attrs);
    Items results(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      results[i] = {types.empty() ? values[i] : cast(values[i], types[i].dtype)};
      if (values[i].dtype() == DType::kFloat32) unrounded_.emplace(results[i].tensor().id(), values[i]);
    }
    kNodes.check(std::ssize(builder_.graph().nodes()) - first_node_);
    return results.size() == 1 ? results[0] : Item{results};
  }

  Item unrounded(const Item& item) const {
    if (const Items* list = item.as<Items>()) {
      Items parts = *list;
      for (Item& part : parts) part = unrounded(part);
      return {parts};
    }
    const Value* x = item.as<Value>();
    if (x == nullptr || !is_half(x->dtype())) return item;
    return {unrounded_.contains(x->id()) ? unrounded_.at(x->id()) : cast(*x, DType::kFloat32)};
  }

  const Budget budget_;
  Builder& builder_;
  const Callees& callees_;
  const bool widens_;
  const bool has_basic_division_;
  std::map<ValueId, Value> unrounded_;
  const int64_t first_node_ = std::ssize(builder_.graph().nodes());
};

}  // namespace

bool is_builtin_function(std::string_view name) {
  return name == "shape" || name == "rank" || name == "dtype" || name == "len" || name == "prod";
}

Item evaluate_constant(const Expression& expression, const Definition& definition) {
  Builder unused;
  return Evaluator(unused, {}, definition).evaluate(expression);
}

Values evaluate_formula(const Definition& definition, const Callees& callees, const Values& operands,
                        const Attributes& attrs) {
  Evaluator evaluator(operands[0].builder(), callees, definition);
  for (size_t i = 0; i < definition.operands.size(); ++i) {
    Items rest;
    for (size_t k = i; k < operands.size(); ++k) rest.push_back({operands[k]});
    const Parameter& operand = definition.operands[i];
    evaluator.variables[operand.name] = operand.is_repeated ? Item{rest} : rest.empty() ? Item{} : rest[0];
  }
  for (const Attribute& attribute : attrs) evaluator.variables[std::string(attribute.name)] = Item::of(attribute.value);

  std::optional<Item> returned;
  for (auto statement = definition.body.begin(); statement != definition.body.end() && !returned; ++statement) {
    const size_t line = statement->line - definition.line + 1;
    returned =
        in_context(fmt::format("line {} of {}", line, definition.name), [&] { return evaluator.run(*statement); });
  }
  Values results;
  for (const Parameter& operand : definition.operands) {
    if (operand.annotation == "inout") results.push_back(evaluator.variables[operand.name].tensor());
  }
  if (returned && !returned->is_none()) {
    for (const Item& item : returned->as<Items>() != nullptr ? returned->list() : Items{*returned})
      results.push_back(item.tensor());
  }
  if (results.empty()) throw BadInput("its formula returns no tensor, and writes none");
  return results;
}

}  // namespace gkfuse
