// Load, Depend, UpdateState, MakeTuple and TupleGetItem get no node in gkfuse. Each passes a value on, together with
// the nodes that its users must wait for, and those become orders. So every path in MindSpore's graph is one in
// gkfuse's, and a region that closes no cycle there closes none here.
#include "import.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "aliases.h"
#include "ir/graph_utils.h"
#include "translate.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

/// What a node gives its users: a value, a tuple, or for a monad neither.
struct Meaning {
  std::optional<Operand> value;
  std::vector<Meaning> items;
  std::set<gkfuse_node> after;

  void wait_for(const Meaning& other) { after.insert(other.after.begin(), other.after.end()); }

  void flatten(std::vector<gkfuse_value>& values) const {
    if (value) values.push_back(value->id);
    for (const Meaning& item : items) item.flatten(values);
  }
};

/// Such a constant costs a kernel no memory traffic.
bool is_uniform(const tensor::Tensor& tensor) {
  const auto* bytes = static_cast<const char*>(tensor.data_c());
  const auto element = static_cast<size_t>(tensor.DataItemSize());
  return tensor.Size() > 0 && std::memcmp(bytes, bytes + element, tensor.Size() - element) == 0;
}

/// MindSpore has made the copies that a recompute mark asks for by now.
void add_marks(const CNodePtr& node, Translation& translation) {
  const PrimitivePtr primitive = GetCNodePrimitive(node);
  for (const char* name : {"primitive_target", "stage", "ms_role", "rank_id", "in_strategy", "out_strategy"}) {
    const ValuePtr mark = primitive->GetAttr(name);
    // Unmarked operators are on the CPU too.
    if (mark != nullptr && !mark->isa<mindspore::None>() && mark->ToString() != "CPU")
      translation.attributes[name] = mark->ToString();
  }
  if (node->HasAttr("duplicated")) translation.attributes["duplicated"] = int64_t{1};
}

/// It points into the translation.
std::vector<gkfuse_attribute> attributes_of(const Translation& translation) {
  std::vector<gkfuse_attribute> attributes;
  for (const auto& [name, value] : translation.attributes) {
    gkfuse_attribute attribute{name.c_str(), nullptr, std::get_if<double>(&value), std::get_if<int64_t>(&value), 1};
    if (const auto* text = std::get_if<std::string>(&value)) attribute.text = text->c_str();
    if (const auto* list = std::get_if<Ints>(&value)) {
      attribute.integers = list->data();
      attribute.integer_count = list->size();
    }
    attributes.push_back(attribute);
  }
  return attributes;
}

class Importer {
 public:
  explicit Importer(gkfuse_graph* graph) : graph_(graph) {}

  Imported import(const FuncGraphPtr& source) {
    const AnfNodePtrList sorted = TopoSort(source->get_return());
    aliasing_ = find_aliasing_nodes(sorted);
    for (const AnfNodePtr& node : sorted) {
      if (node->isa<CNode>() && node != source->get_return()) meanings_[node] = read_call(node->cast<CNodePtr>());
    }
    std::vector<gkfuse_value> outputs;
    meaning_of(source->output()).flatten(outputs);
    for (const gkfuse_value output : outputs) gkfuse_add_output(graph_, output);
    return std::move(imported_);
  }

 private:
  const Meaning& meaning_of(const AnfNodePtr& node) {
    const auto [entry, is_new] = meanings_.try_emplace(node);
    if (is_new && !is_monad(node)) entry->second.value = read_leaf(node);
    return entry->second;
  }

  /// Nothing for a constant that is no tensor.
  std::optional<Operand> read_leaf(const AnfNodePtr& node) {
    const auto constant = GetValueNode<tensor::TensorPtr>(node);
    if (node->isa<ValueNode>() && constant == nullptr) return std::nullopt;
    const Type type = type_of(node->abstract());
    // A reference may be updated, whatever it holds now.
    if (constant != nullptr && type.dtype != nullptr && !node->abstract()->isa<abstract::AbstractRefTensor>()) {
      const tensor::TensorPtr data = constant->cpu();
      if (data->is_contiguous() && is_uniform(*data))
        return Operand{gkfuse_add_constant(graph_, type.view(), data->data_c()), type};
    }
    const auto parameter = node->cast<ParameterPtr>();
    const gkfuse_value id =
        gkfuse_add_input(graph_, parameter != nullptr ? parameter->name().c_str() : "constant", type.view());
    imported_.outlets[id] = {node};
    return Operand{id, type};
  }

  Meaning read_call(const CNodePtr& node) {
    const std::string op = op_of(node);
    const AnfNodePtrList inputs = inputs_of(node);
    if (op == "UpdateState") return next_state(inputs);
    Meaning meaning;
    if (op == "Load" || op == "Depend") {
      meaning = meaning_of(inputs[0]);
    } else if (op == "MakeTuple") {
      for (const AnfNodePtr& input : inputs) meaning.items.push_back(meaning_of(input));
    } else if (op == "TupleGetItem" && inputs[1]->isa<ValueNode>() && !meaning_of(inputs[0]).items.empty()) {
      meaning = meaning_of(inputs[0]).items.at(common::AnfAlgo::GetTupleGetItemOutIndex(node));
    } else {
      return add_node(node, inputs);
    }
    for (const AnfNodePtr& input : inputs) meaning.wait_for(meaning_of(input));
    return meaning;
  }

  /// Forgets the effects that a later one waits for anyway, or a long chain of updates would take quadratic time.
  Meaning next_state(const AnfNodePtrList& inputs) {
    Meaning state;
    for (const AnfNodePtr& input : inputs) state.wait_for(meaning_of(input));
    for (const gkfuse_node effect : std::set(state.after)) {
      for (const gkfuse_node earlier : waits_[effect]) state.after.erase(earlier);
    }
    return state;
  }

  Argument argument_at(const AnfNodePtr& input) {
    const Meaning& meaning = meaning_of(input);
    const auto is_tensor = [](const Meaning& some) { return some.value && some.value->type.dtype != nullptr; };
    if (is_tensor(meaning)) return *meaning.value;
    if (meaning.items.empty() || !std::all_of(meaning.items.begin(), meaning.items.end(), is_tensor)) {
      return argument_of(GetValueNode(input));
    }
    Operands list;
    for (const Meaning& item : meaning.items) list.push_back(*item.value);
    return list;
  }

  Call call_of(const CNodePtr& node, const AnfNodePtrList& inputs) {
    Call call{op_of(node), {}, {}, {}};
    for (const AnfNodePtr& input : inputs) {
      if (!is_monad(input)) call.arguments.push_back(argument_at(input));
    }
    if (const PrimitivePtr primitive = GetCNodePrimitive(node)) {
      for (const auto& attribute : primitive->attrs()) call.attributes[attribute.first] = argument_of(attribute.second);
    }
    for (const AbstractBasePtr& result : items_of(node->abstract())) call.results.push_back(type_of(result));
    return call;
  }

  gkfuse_node describe(const CNodePtr& node, const AnfNodePtrList& inputs, const Call& call,
                       std::vector<gkfuse_value>& operands, std::vector<gkfuse_value>& results) {
    Translation translation;
    std::string reason;
    try {
      if (aliasing_.count(node) != 0) throw Declined("it shares memory with a view that is updated or returned");
      if (common::AnfAlgo::IsCommunicationOp(node)) throw Declined("it communicates with other workers");
      translation = translate(call, graph_);
      add_marks(node, translation);
      reason = translation.kept;
      for (const Operand& operand : translation.operands) operands.push_back(operand.id);
    } catch (const Declined& refusal) {
      reason = refusal.what();
      for (const AnfNodePtr& input : inputs) meaning_of(input).flatten(operands);
    }
    const std::vector<gkfuse_attribute> attributes = attributes_of(translation);
    std::vector<gkfuse_type> types;
    std::transform(call.results.begin(), call.results.end(), std::back_inserter(types), std::mem_fn(&Type::view));
    const gkfuse_node_description description{translation.op.empty() ? nullptr : translation.op.c_str(),
                                              operands.data(),
                                              operands.size(),
                                              attributes.data(),
                                              attributes.size(),
                                              types.data(),
                                              types.size(),
                                              call.op.c_str(),
                                              nullptr,
                                              reason.c_str()};
    results.resize(types.size());
    const gkfuse_node id = gkfuse_add_node(graph_, &description, results.data());
    if (id < 0) throw std::runtime_error(gkfuse_last_error());
    return id;
  }

  Meaning add_node(const CNodePtr& node, const AnfNodePtrList& inputs) {
    const Call call = call_of(node, inputs);
    std::vector<gkfuse_value> operands;
    std::vector<gkfuse_value> results;
    const gkfuse_node id = describe(node, inputs, call, operands, results);
    imported_.nodes[id] = {node, results};

    std::set<gkfuse_node>& waits = waits_[id];
    for (const AnfNodePtr& input : inputs) waits.merge(std::set(meaning_of(input).after));
    // Workers must meet in their collectives in one order, whatever each has fused.
    if (common::AnfAlgo::IsCommunicationOp(node)) {
      if (last_collective_) waits.insert(*last_collective_);
      last_collective_ = id;
    }
    for (const gkfuse_node earlier : waits) {
      const std::vector<gkfuse_value>& made = imported_.nodes[earlier].results;
      const bool is_read = std::find_first_of(made.begin(), made.end(), operands.begin(), operands.end()) != made.end();
      if (!is_read) gkfuse_add_order(graph_, earlier, id);
    }

    Meaning whole{{}, {}, {id}};
    for (size_t i = 0; i < results.size(); ++i) {
      whole.items.push_back({Operand{results[i], call.results[i]}, {}, {id}});
      imported_.outlets[results[i]] = {node, is_tuple(node->abstract()) ? std::optional(i) : std::nullopt};
    }
    return is_tuple(node->abstract()) ? whole : whole.items[0];
  }

  gkfuse_graph* graph_;
  std::set<AnfNodePtr> aliasing_;
  std::map<AnfNodePtr, Meaning> meanings_;
  std::map<gkfuse_node, std::set<gkfuse_node>> waits_;
  std::optional<gkfuse_node> last_collective_;
  Imported imported_;
};

}  // namespace

Imported import_graph(const FuncGraphPtr& source, gkfuse_graph* graph) { return Importer(graph).import(source); }

}  // namespace gkfuse::adapter
