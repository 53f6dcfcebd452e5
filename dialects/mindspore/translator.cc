#include "dialects/mindspore/translator.h"

#include <algorithm>

#include "dialects/mindspore/attributes.h"
#include "dialects/mindspore/conditions.h"
#include "dialects/mindspore/shape_arithmetic.h"
#include "ir/spelling.h"

namespace gkfuse::mindspore {
namespace {

/// Applies `change` to each item that is no list.
template <typename Change>
Item each_leaf(const Item& item, const Change& change) {
  if (item.as<Items>() == nullptr) return change(item);
  Items parts;
  for (const Item& part : *item.as<Items>()) parts.push_back(each_leaf(part, change));
  return {parts};
}

template <typename Change>
Call each_leaf(Call call, const Change& change) {
  for (Item& argument : call.arguments) argument = each_leaf(argument, change);
  for (auto& [name, item] : call.attributes) item = each_leaf(item, change);
  return call;
}

/// Gives the statement its `emit`, and its operands: the call's tensors, and those whose extents it mentions.
void bind(const Call& call, const Rule& rule, Statement& statement) {
  std::vector<ValueId>& operands = statement.operands;
  std::map<ValueId, size_t> places;
  each_leaf(call, [&](const Item& item) {
    const Value* tensor = item.as<Value>();
    if (tensor != nullptr && item != unknown_item() && places.emplace(tensor->id(), operands.size()).second) {
      operands.push_back(tensor->id());
    }
    return item;
  });
  ShapeOperands shapes;
  each_leaf(call, [&](const Item& item) {
    if (const Extent* extent = item.as<Extent>()) shapes.note(*extent, operands);
    return item;
  });
  statement.emit = [=](Builder& builder, const Values& contents, Device device) {
    const Bindings extents = shapes.bind(contents);
    const Call present = each_leaf(call, [&](const Item& item) -> Item {
      if (const Extent* extent = item.as<Extent>()) return {extent->substitute(extents)};
      const Value* tensor = item.as<Value>();
      return tensor != nullptr && item != unknown_item() ? Item{contents[places.at(tensor->id())]} : item;
    });
    return rule.emit(Arguments(present, rule.parameters, builder, device));
  };
}

/// Lets a region compute what a call was folded to, if that is only numbers.
void bind_numbers(const Call& call, const Items& numbers, Statement& statement) {
  const auto is_number = [](const Result& result) { return result.number_type.has_value(); };
  if (!std::ranges::all_of(call.results, is_number) || !std::ranges::all_of(numbers, is_countable)) return;
  const auto emit = [results = call.results](const Arguments& a) {
    Values scalars;
    for (const Item& number : a.as_given())
      scalars.push_back(to_scalar(a.builder(), number, *results[scalars.size()].number_type));
    return scalars;
  };
  bind({call.source, numbers}, {.emit = emit}, statement);
  if (statement.operands.empty()) statement.emit = {};
}

/// Whether a later statement writes to the memory of a statement's result.
bool is_written_since(const ImperativeGraph& graph, NodeId id) {
  const auto is_result = [&](ValueId target) { return graph.skeleton().producer(graph.owner(target)) == id; };
  for (NodeId later = id + 1; later < graph.skeleton().nodes().size(); ++later) {
    if (std::ranges::any_of(graph.statement(later).written, is_result)) return true;
  }
  return false;
}

bool is_neutral(const Item& item, const Judgement& judgement) {
  if (const Items* parts = item.as<Items>()) {
    return std::ranges::all_of(*parts, [&](const Item& part) { return is_neutral(part, judgement); });
  }
  const auto* number = std::get_if<double>(&judgement.neutral);
  const auto* text = std::get_if<std::string_view>(&judgement.neutral);
  // The neutral texts are the first of their enumerations, or have no number.
  if (text != nullptr)
    return equal_ignoring_case(to_string(item), *text) || (*text == "NCHW" && item == Item{Extent(0)});
  return item.is_none() || (number != nullptr && item.is_number() && item.real() == *number);
}

}  // namespace

NodeId Translator::add(Call call) {
  std::vector<ValueId> named;
  for (Item& argument : call.arguments) argument = with_folded_results(argument, named);
  for (const auto& [name, item] : call.attributes) {
    if (Marks::is_name(name) && !item.is_none()) call.source.marks.set(name, to_string(item));
  }
  std::optional<Rule> rule = rule_for(call.source.op);
  if (const auto effect = call.attributes.find(kHasEffect);
      rule && rule->without_effect && effect != call.attributes.end() && effect->second == Item{false}) {
    rule->emit = rule->without_effect;
  }
  Statement statement{.source = call.source, .unread = named};
  NodeId id = 0;
  try {
    if (rule && rule->keeps && origin_ == Origin::kJob) {
      if (const char* reason = rule->keeps(call)) statement.reason = reason;
    }
    if (const std::optional<NodeId> folded = add_folded(call, named)) return *folded;
    const OpDef* opaque = table_.find(call.source.op);
    if (!rule && origin_ == Origin::kFile) opaque = &table_.at(call.source.op);
    if (!rule) throw Unsupported("{}", opaque != nullptr ? opaque->note : "gkfuse has no translation for it");
    id = add_translated(call, *rule, statement);
  } catch (const Refusal& refusal) {  // MindSpore may well take operands that are bad input to us.
    const bool has_policy = !statement.reason.empty() && statement.reason != kOwnKernel;
    id = graph_.add_declared({call.source, named, {}, has_policy ? statement.reason : refusal.what()},
                             declared_types(call));
  }

  if (!rule || rule->shares == Shares::kNever || graph_.statement(id).operands.empty()) return id;
  const ValueId base = graph_.statement(id).operands[0];
  // MindSpore makes a dense copy of a view before it reshapes it.
  const bool is_dense = !strided_.contains(graph_.without_aliases(base));
  for (const ValueId result : graph_.skeleton().nodes()[id].results) {
    if (rule->shares == Shares::kAlways) strided_.insert(result);
    if (rule->shares == Shares::kAlways || (rule->shares == Shares::kUnlessView && is_dense))
      graph_.declare_sharing(result, Sharing::kView, base);
    if (rule->shares == Shares::kIfOnlyRead && is_dense) reshapes_[result] = base;
  }
  return id;
}

void Translator::finish() {
  const Graph& skeleton = graph_.skeleton();
  for (NodeId id = 0; id < skeleton.nodes().size(); ++id) {
    for (const ValueId target : graph_.statement(id).written) reshapes_.erase(graph_.without_aliases(target));
  }
  if (const std::optional<NodeId> reshape = find_racing_reshape()) {
    const std::string reason = fmt::format(
        "{} is returned while its tensor is updated later, and MindSpore may run either first. Reshape after the "
        "update",
        to_string(graph_.statement(*reshape).source));
    if (origin_ == Origin::kFile) throw Unsupported("{}", reason);
    graph_.leave_all_to_host(reason);
  }
  for (const Port& output : skeleton.outputs()) {
    if (reshapes_.erase(output.value) != 0) graph_.declare_copying(*skeleton.producer(output.value));
  }
  for (const auto& [result, base] : std::exchange(reshapes_, {})) graph_.declare_sharing(result, Sharing::kView, base);
}

/// A returned reshape is a copy that no write waits for. Whether it shows a later write depends on the order that
/// MindSpore finds for the whole graph, and fusing any part of the graph can change that.
std::optional<NodeId> Translator::find_racing_reshape() const {
  const Graph& skeleton = graph_.skeleton();
  const auto memory_of = [&](ValueId value) {
    while (reshapes_.contains(value = graph_.owner(value))) value = reshapes_.at(value);
    return value;
  };
  std::map<ValueId, NodeId> last_writes;
  for (NodeId id = 0; id < skeleton.nodes().size(); ++id) {
    for (const ValueId target : graph_.statement(id).written) last_writes[memory_of(target)] = id;
  }
  for (const Port& output : skeleton.outputs()) {
    const ValueId shown = graph_.owner(output.value);
    const auto write = last_writes.find(memory_of(shown));
    if (reshapes_.contains(shown) && write != last_writes.end() && write->second > *skeleton.producer(shown))
      return skeleton.producer(shown);
  }
  return std::nullopt;
}

std::optional<Rule> Translator::rule_for(const std::string& op) const {
  const OpDef* same = table_.find(op);
  if (same != nullptr && !same->text.empty()) return like(same->shared());
  // An old spelling has the rule of the operator's present name.
  const Rule* rule = all_rules().find(op);
  if (rule == nullptr && same != nullptr) rule = all_rules().find(same->name);
  if (rule != nullptr) return *rule;
  if (same == nullptr) {
    const std::vector<const OpDef*> all = table_.all();
    const auto other_case =
        std::ranges::find_if(all, [&](const OpDef* def) { return equal_ignoring_case(def->name, op); });
    same = other_case != all.end() ? *other_case : nullptr;
  }
  if (same == nullptr || same->kind == OpKind::kOpaque) return std::nullopt;
  return kept(like(same->shared()), kOwnKernel);
}

/// Adds to `named` the values that the item holds. What is no tensor becomes what it was folded to, or else unknown.
Item Translator::with_folded_results(const Item& item, std::vector<ValueId>& named) const {
  return each_leaf(item, [&](const Item& leaf) {
    const Value* value = leaf.as<Value>();
    if (value == nullptr || leaf == unknown_item()) return leaf;
    named.push_back(value->id());
    if (const auto known = folded_.find(value->id()); known != folded_.end()) return known->second;
    return value->type() == token_type() ? unknown_item() : leaf;
  });
}

/// The reader of a file folds for itself, and needs no statement.
std::optional<NodeId> Translator::add_folded(const Call& call, const std::vector<ValueId>& named) {
  const auto is_tensor = [](const Result& result) { return result.dtype.has_value(); };
  if (origin_ == Origin::kFile || std::ranges::any_of(call.results, is_tensor)) return std::nullopt;
  std::optional<Item> known = defer_condition(call);
  if (!known) known = fold(call, graph_);
  if (!known) return std::nullopt;
  const bool is_tuple = known->as<Items>() != nullptr && known->list().size() == call.results.size();
  const Items results = is_tuple ? known->list() : Items{*known};
  if (results.size() != call.results.size()) return std::nullopt;
  Statement statement{.source = call.source, .unread = named, .is_folded = true};
  bind_numbers(call, results, statement);
  const NodeId id = graph_.add_declared(std::move(statement), declared_types(call));
  for (size_t i = 0; i < results.size(); ++i) folded_[graph_.skeleton().nodes()[id].results[i]] = results[i];
  return id;
}

NodeId Translator::add_translated(const Call& call, const Rule& rule, Statement statement) {
  Call plain{call.source, call.arguments, understood_attributes(call, rule), call.results};
  const OpDef& op = table_.at(rule.op);
  if (const size_t last = op.operands.size() - 1;
      op.max_operands() == SIZE_MAX && last < plain.arguments.size() && plain.arguments[last].as<Items>() == nullptr) {
    plain.arguments[last] = {Items(call.arguments.begin() + static_cast<ptrdiff_t>(last), call.arguments.end())};
    plain.arguments.resize(last + 1);
  }
  if (plain.arguments.size() > rule.parameters.size()) {
    throw Unsupported("it has {} arguments, and gkfuse knows {}", plain.arguments.size(), rule.parameters.size());
  }
  look_into_tensors(plain, rule);
  bind(plain, rule, statement);
  statement.only_reshapes = rule.shares == Shares::kIfOnlyRead;
  std::erase_if(statement.unread, [&](ValueId value) { return std::ranges::count(statement.operands, value) != 0; });

  std::vector<TensorType> declared;
  for (const Result& result : call.results) {
    // An update's result is only there to be waited for, and old releases declare it as they please.
    if (origin_ == Origin::kFile && (!op.updates.empty() || !result.shape)) break;
    statement.has_open_rank = result.dtype && !result.shape && call.results.size() == 1 && op.updates.empty();
    if (statement.has_open_rank) break;
    if (!result.dtype || !result.shape) throw Unsupported("gkfuse does not take its element type or its unknown rank");
    declared.push_back(graph_.type_for(*result.dtype, *result.shape));
  }
  return graph_.add(std::move(statement), declared);
}

/// Tells the call what its tensors are expected to hold. A `shape` that is another tensor's becomes a list of extents.
void Translator::look_into_tensors(Call& call, const Rule& rule) const {
  for (size_t place = 0; place < call.arguments.size(); ++place) {
    Item& argument = call.arguments[place];
    if (argument.as<Value>() == nullptr || argument == unknown_item()) continue;
    const ValueId tensor = argument.tensor().id();
    if (const std::optional<Tensor>& content = graph_.variable(tensor).expected) call.expected.emplace(place, *content);
    const std::optional<NodeId> producer = graph_.skeleton().producer(tensor);
    if (!producer || rule.parameters[place] != "shape") continue;
    const Statement& maker = graph_.statement(*producer);
    if (maker.source.op == "TensorShape" && maker.emit && !is_written_since(graph_, *producer))
      argument = Item::of(shape_of({graph_.value(maker.operands[0])}, graph_));
  }
}

/// Those that the rule can read. Throws Unsupported for another that could change the result.
NamedItems Translator::understood_attributes(const Call& call, const Rule& rule) const {
  const OpDef& op = table_.at(rule.op);
  std::vector<std::string> known = rule.parameters;
  for (const AttrDef& attr : op.attrs) known.insert(known.end(), {std::string(attr.name), std::string(attr.alias)});
  NamedItems understood;
  for (const auto& entry : call.attributes) {
    const auto& [name, item] = entry;
    if (std::ranges::any_of(known, [&](const std::string& own) { return equal_ignoring_case(own, entry.first); })) {
      understood.insert(entry);
      continue;
    }
    const Judgement judgement = judge_attribute(op, name);
    if (Marks::is_name(name) || judgement.kind == Judgement::Kind::kBookkeeping) continue;
    if (judgement.kind == Judgement::Kind::kMeaningful && is_neutral(item, judgement)) continue;
    const std::string hint = suggestion(name, known);
    if (origin_ == Origin::kJob || judgement.kind != Judgement::Kind::kUnknown || !hint.empty()) {
      throw Unsupported("gkfuse does not understand its attribute '{}'{}", name, origin_ == Origin::kFile ? hint : "");
    }
    warn_(fmt::format("the attribute '{}' means nothing to gkfuse, and is ignored", name));
  }
  return understood;
}

std::vector<TensorType> Translator::declared_types(const Call& call) {
  std::vector<TensorType> types;
  for (const Result& result : call.results) {
    types.push_back(result.dtype && result.shape ? graph_.type_for(*result.dtype, *result.shape) : token_type());
  }
  return types;
}

}  // namespace gkfuse::mindspore
