// Load, Depend, UpdateState, MakeTuple and TupleGetItem get no node in gkfuse. Each passes a value on, together with
// the nodes that its users must wait for, and those become orders. So every path in MindSpore's graph is one in
// gkfuse's, and a region that closes no cycle there closes none here.
#include "import.h"

#include <algorithm>
#include <set>

#include "call_sites.h"
#include "ir/graph_utils.h"
#include "items.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

/// What a node gives its users: a value, a tuple, a constant that is no tensor, or for a monad none of them.
struct Meaning {
  std::optional<gkfuse_value> value;
  std::vector<Meaning> items;
  std::set<gkfuse_node> after;
  ValuePtr constant = {};

  void wait_for(const Meaning& other) { after.insert(other.after.begin(), other.after.end()); }
  void flatten(std::vector<gkfuse_value>& values) const {
    if (value) values.push_back(*value);
    for (const Meaning& item : items) item.flatten(values);
  }
};

int checked(int status) {
  if (status < 0) throw std::runtime_error(gkfuse_last_error());
  return status;
}

/// MindSpore deletes a weight's `contiguous()` later on, which changes the order of its readers.
void drop_contiguous_weights(const KernelGraphPtr& graph) {
  const FuncGraphManagerPtr manager = manager_of(graph);
  for (const AnfNodePtr& node : TopoSort(graph->get_return())) {
    if (op_of(node) != "Contiguous") continue;
    const AnfNodePtr loaded = node->cast<CNodePtr>()->input(1);
    if (op_of(loaded) == "Load" && loaded->cast<CNodePtr>()->input(1)->isa<Parameter>()) manager->Replace(node, loaded);
  }
}

/// MindSpore leaves some reads and writes of one tensor to the order in which it runs its kernels.
AnfNodePtrList in_running_order(const KernelGraphPtr& graph) {
  drop_contiguous_weights(graph);
  graph->SetExecOrderByDefault();
  AnfNodePtrList roots(graph->execution_order().begin(), graph->execution_order().end());
  roots.push_back(graph->output());
  std::set<AnfNodePtr> seen;
  const auto include = [&](const AnfNodePtr& node) {
    return node->isa<CNode>() && seen.count(node) == 0 ? FOLLOW : EXCLUDE;
  };
  AnfNodePtrList sorted;
  const auto append = [&](const AnfNodePtrList& fresh) {
    seen.insert(fresh.begin(), fresh.end());
    sorted.insert(sorted.end(), fresh.begin(), fresh.end());
  };
  const FuncGraphManagerPtr manager = manager_of(graph);
  for (const AnfNodePtr& root : roots) {
    // An operator such as `mul_` becomes several kernels later on, and the plain readers of its target overtake it.
    const AnfNodePtr target = works_in_place(root) ? root->cast<CNodePtr>()->input(1) : nullptr;
    for (const auto& use : target != nullptr ? manager->node_users()[target] : AnfNodeIndexSet()) {
      const AnfNodePtrList reader = TopoSort(use.first, SuccIncoming, include);
      if (std::none_of(reader.begin(), reader.end(), has_effect)) append(reader);
    }
    append(TopoSort(root, SuccIncoming, include));
  }
  return sorted;
}

/// A tuple of numbers is one block of memory, so a region can stand for its items, but not for the whole.
bool is_only_read_by_item(const CNodePtr& node, FuncGraphManager& manager) {
  const auto takes_item = [](const std::pair<AnfNodePtr, int>& use) {
    return op_of(use.first) == "TupleGetItem" && use.first->cast<CNodePtr>()->input(2)->isa<ValueNode>();
  };
  const AnfNodeIndexSet& uses = manager.node_users()[node];
  return !is_tuple(node->abstract()) || std::all_of(uses.begin(), uses.end(), takes_item);
}

std::vector<Type> result_types_of(const CNodePtr& node, FuncGraphManager& manager) {
  std::vector<Type> types;
  for (const AbstractBasePtr& result : items_of(node->abstract())) {
    const bool is_number = dyn_cast<abstract::AbstractScalar>(result) != nullptr && is_only_read_by_item(node, manager);
    types.push_back(is_number ? number_type_of(result) : result_type_of(result));
  }
  return types;
}

class Importer {
 public:
  Importer(gkfuse_graph* graph, FuncGraphManagerPtr manager) : graph_(graph), manager_(std::move(manager)) {}

  Imported import(const KernelGraphPtr& source) {
    const AnfNodePtrList calls = in_running_order(source);
    sites_ = call_sites_of(calls);
    for (const AnfNodePtr& node : calls) {
      if (node != source->get_return()) meanings_[node] = read_call(node->cast<CNodePtr>());
    }
    std::vector<gkfuse_value> outputs;
    meaning_of(source->output()).flatten(outputs);
    for (const gkfuse_value output : outputs) gkfuse_add_output(graph_, output);
    return std::move(imported_);
  }

 private:
  const Meaning& meaning_of(const AnfNodePtr& node) {
    const auto [entry, is_new] = meanings_.try_emplace(node);
    if (is_new && !is_monad(node)) entry->second = read_leaf(node);
    return entry->second;
  }

  /// A tensor in the graph may be one that the program has captured, and changes between calls. So it is an input.
  Meaning read_leaf(const AnfNodePtr& node) {
    const auto tensor = GetValueNode<tensor::TensorPtr>(node);
    if (node->isa<ValueNode>() && tensor == nullptr) return {{}, {}, {}, GetValueNode(node)};
    const Type type = type_of(node->abstract());
    const auto parameter = node->cast<ParameterPtr>();
    const gkfuse_value id =
        checked(gkfuse_add_input(graph_, parameter != nullptr ? parameter->name().c_str() : "constant", type.view()));
    if (tensor != nullptr && type.dtype != nullptr && tensor->DataSize() > 0 && tensor->storage_info() == nullptr) {
      gkfuse_declare_expected(graph_, id, tensor->cpu()->data_c());
    }
    imported_.outlets[id] = {node};
    return {id};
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

  static gkfuse_item argument_of(const Meaning& meaning, ItemStore& store) {
    if (meaning.value) return item_of(GKFUSE_ITEM_VALUE, *meaning.value);
    if (meaning.items.empty()) return store.constant(meaning.constant);
    std::vector<gkfuse_item> items;
    items.reserve(meaning.items.size());
    for (const Meaning& item : meaning.items) items.push_back(argument_of(item, store));
    return store.list(std::move(items));
  }

  gkfuse_node describe(const CNodePtr& node, const AnfNodePtrList& inputs, std::vector<gkfuse_value>& results) {
    ItemStore store;
    std::vector<gkfuse_item> items = store.attributes(node);
    for (const AnfNodePtr& input : inputs) {
      if (!is_monad(input)) items.push_back(argument_of(meaning_of(input), store));
    }
    const std::vector<Type> types = result_types_of(node, *manager_);
    std::vector<gkfuse_type> views(types.size());
    std::transform(types.begin(), types.end(), views.begin(), std::mem_fn(&Type::view));
    gkfuse_set_call_site(graph_, sites_[node].scope.c_str(), sites_[node].line.c_str());
    const std::string op = op_of(node);
    const gkfuse_call call{op.c_str(), items.data(), items.size(), views.data(), views.size()};
    results.resize(views.size());
    return checked(gkfuse_add_call(graph_, "mindspore", &call, results.data()));
  }

  /// For a node that gkfuse does not understand.
  void declare_memory(const CNodePtr& node, const AnfNodePtrList& inputs, gkfuse_node id,
                      const std::vector<gkfuse_value>& results) {
    const std::optional<gkfuse_value> first = inputs.empty() ? std::nullopt : meaning_of(inputs[0]).value;
    for (size_t i = 0; first && is_view(node) && i < results.size(); ++i)
      gkfuse_declare_view(graph_, results[i], *first);
    for (const size_t place : written_inputs(node)) {
      std::vector<gkfuse_value> targets;
      meaning_of(inputs.at(place)).flatten(targets);
      const bool gives_it_back =
          place == 0 && first && is_reference(node) && has_effect(node) && GetCNodePrimitive(node) != nullptr;
      for (const gkfuse_value target : targets)
        gkfuse_declare_write(graph_, id, target, gives_it_back ? results[0] : -1);
    }
  }

  Meaning add_node(const CNodePtr& node, const AnfNodePtrList& inputs) {
    std::vector<gkfuse_value> results;
    const gkfuse_node id = describe(node, inputs, results);
    imported_.nodes[id] = {node, results};
    if (checked(gkfuse_node_is_understood(graph_, id)) == 0) declare_memory(node, inputs, id, results);

    std::set<gkfuse_node>& waits = waits_[id];
    std::vector<gkfuse_value> operands;
    for (const AnfNodePtr& input : inputs) {
      waits.merge(std::set(meaning_of(input).after));
      meaning_of(input).flatten(operands);
    }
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
      whole.items.push_back({results[i], {}, {id}});
      imported_.outlets[results[i]] = {node, is_tuple(node->abstract()) ? std::optional(i) : std::nullopt};
    }
    return is_tuple(node->abstract()) ? whole : whole.items[0];
  }

  gkfuse_graph* graph_;
  FuncGraphManagerPtr manager_;
  std::map<AnfNodePtr, Meaning> meanings_;
  std::map<gkfuse_node, std::set<gkfuse_node>> waits_;
  std::map<AnfNodePtr, CallSite> sites_;
  std::optional<gkfuse_node> last_collective_;
  Imported imported_;
};

}  // namespace

Imported import_graph(const KernelGraphPtr& source, gkfuse_graph* graph) {
  return Importer(graph, manager_of(source)).import(source);
}

}  // namespace gkfuse::adapter
