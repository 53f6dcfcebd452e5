#include "dialects/mindspore/rules.h"

#include <algorithm>
#include <cmath>

#include "expanders/formula.h"
#include "expanders/operators.h"
#include "ir/spelling.h"

namespace gkfuse::mindspore {

void Rules::add(std::initializer_list<const char*> names, const Rule& rule) {
  for (const char* name : names) ensure(rules_.emplace(name, rule).second, "a primitive has one rule");
}

void Rules::add_alike(std::initializer_list<const char*> names, const std::function<Rule(Rule)>& adapt) {
  for (const char* name : names) add({name}, adapt(like(name)));
}

const Rule* Rules::find(std::string_view name) const {
  auto found = rules_.find(name);
  if (found == rules_.end()) {
    found = std::ranges::find_if(rules_, [&](const auto& entry) { return equal_ignoring_case(entry.first, name); });
  }
  return found != rules_.end() ? &found->second : nullptr;
}

const Rules& all_rules() {
  static const Rules rules = [] {
    Rules all;
    for (const auto family : {add_arithmetic, add_arrays, add_images, add_indexing, add_layers, add_losses, add_pads,
                              add_sorts, add_updates})
      family(all);
    return all;
  }();
  return rules;
}

Shape shape_at(const Call& call, size_t place) {
  if (place >= call.arguments.size()) throw BadInput("it has too few arguments");
  return call.arguments[place].tensor().shape();
}

Rule like(const std::shared_ptr<const OpDef>& op) {
  Rule rule{op->name, {}, [op](const Arguments& a) { return a.apply(*op, a.tensors(op->operands.size())); }};
  for (const std::string& operand : op->operands)
    rule.parameters.push_back(operand.substr(0, operand.find_first_of("?.")));
  for (const AttrDef& attr : op->attrs) rule.parameters.emplace_back(attr.name);
  return rule;
}

Rule like(std::string_view op) { return like(builtin_operators().at(op).shared()); }

Rule like(std::string_view op, size_t count, std::vector<std::string> parameters) {
  const OpDef& def = builtin_operators().at(op);
  return {def.name, std::move(parameters),
          [&def, count](const Arguments& a) { return a.apply(def, a.tensors(count)); }};
}

Rule kept(Rule rule, Policy keeps) {
  rule.keeps = std::move(keeps);
  return rule;
}

Rule kept(Rule rule, const char* reason) {
  return kept(std::move(rule), [reason](const Call&) { return reason; });
}

Rule on_floats(Rule rule) {
  return kept(std::move(rule), [](const Call& call) {
    const auto is_tensor = [](const Item& item) { return item.as<Value>() != nullptr && item != unknown_item(); };
    const auto first = std::ranges::find_if(call.arguments, is_tensor);
    const bool is_integral = first != call.arguments.end() && !is_float(first->tensor().dtype());
    return is_integral ? "on integers, MindSpore has errors or roundings of its own" : nullptr;
  });
}

Rule of_one_shape(Rule rule, std::vector<std::string> operands) {
  rule.emit = [emit = std::move(rule.emit), operands = std::move(operands)](const Arguments& a) {
    std::optional<Shape> shape;
    for (const std::string& name : operands) {
      const Item given = a[name];
      for (const Item& item : given.as<Items>() != nullptr ? given.list() : Items{given}) {
        const Value* tensor = item.as<Value>();
        if (tensor != nullptr && !shape) shape = tensor->shape();
        // MindSpore has judged the ranks already, and lets a scalar pass for one element.
        if (tensor != nullptr && tensor->rank() == shape->size()) require_shape(*tensor, *shape, name);
      }
    }
    return emit(a);
  };
  return rule;
}

Rule of_operands(const std::string& op, std::vector<std::string> parameters, const std::vector<std::string>& operands) {
  return {op, std::move(parameters), [=](const Arguments& a) {
            Values values;
            for (const std::string& name : operands) {
              if (!a[name].is_none()) values.push_back(a[name].is_number() ? a.in_result_type(name) : a[name].tensor());
            }
            return a.apply(op, values);
          }};
}

Rule gradient(Rule rule) {
  std::vector<std::string> operands = rule.parameters;
  return on_floats(of_one_shape(std::move(rule), std::move(operands)));
}

Value failing_if(Value is_refused, Value x) {
  const Value any = reshape(reduce(Op::kReduceAny, is_refused, axis_range(0, is_refused.rank())), {});
  const Value flag = checked({kChecksIndices(true)}, cast(any, DType::kInt32), 0, 1);
  return select(equal(flag, 0), x, x.builder().constant(x.dtype(), NAN));
}

Item asked_shape(const Arguments& a, std::string_view name, int open) {
  const std::optional<Shape> declared = a.result_shape();
  const bool is_enough = declared && std::ranges::count(*declared, Extent(-1)) <= open;
  return !a.is_known(name) && is_enough ? Item::of(*declared) : a[name];
}

}  // namespace gkfuse::mindspore
