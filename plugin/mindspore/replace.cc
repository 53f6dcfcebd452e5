// New nodes are built beside the old ones, and may name those. One walk then turns every edge to an old node's heir.
//
// Two of MindSpore's later passes decide how an order must be written:
// - One drops an UpdateState's further attachments if nothing else uses them. So each of ours is a first attachment.
// - One turns an operator such as `mul_` into a pure one, and assigns its result after the first UpdateState that names
//   it. That must not also wait for a region which waits for the assignment. So it gets an UpdateState of its own.
#include "replace.h"

#include <set>
#include <tuple>

#include "ir/graph_utils.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

/// Of an UpdateState, whose input 1 is the state before.
constexpr size_t kFirstAttachment = 2;

std::vector<int32_t> listed(gkfuse_ids ids) { return {ids.ids, ids.ids + ids.count}; }

AbstractBasePtr abstract_of(const Outlet& outlet) { return items_of(outlet.node->abstract())[outlet.item.value_or(0)]; }

class Replacer {
 public:
  Replacer(KernelGraphPtr target, const gkfuse_graph* graph, Imported imported)
      : target_(std::move(target)), graph_(graph), imported_(std::move(imported)) {}

  void add(const RegionPtr& region) {
    const gkfuse_region_description& about = *gkfuse_region_describe(region.get());
    AnfNodePtrList inputs;
    for (const gkfuse_value input : listed(about.inputs)) inputs.push_back(node_at(imported_.outlets.at(input)));
    std::vector<size_t> arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]->isa<Parameter>()) arguments.push_back(i);
    }
    if (about.predecessors.count != 0) {
      AnfNodePtr state = new_constant(kUMonad);
      for (const gkfuse_node id : listed(about.predecessors)) state = state_after(state, imported_.nodes.at(id).anf);
      inputs.push_back(state);
    }

    std::vector<gkfuse_value> results = listed(about.outputs);
    results.insert(results.end(), about.updated.ids, about.updated.ids + about.updated.count);
    AbstractBasePtrList types;
    for (const gkfuse_value result : results) types.push_back(abstract_of(imported_.outlets.at(result)));
    const bool is_single = types.size() == 1;
    const CNodePtr fused = new_node(register_operator(region, arguments), inputs,
                                    is_single ? types[0] : std::make_shared<abstract::AbstractTuple>(types));
    fused->set_scope(imported_.nodes.at(about.nodes.ids[0]).anf->scope());

    std::map<gkfuse_value, AnfNodePtr> made;
    for (size_t i = 0; i < results.size(); ++i) made[results[i]] = is_single ? fused : node_at({fused, i});
    for (const gkfuse_value output : listed(about.outputs)) imported_.outlets[output] = {made[output]};
    for (const gkfuse_node id : listed(about.nodes)) {
      const AnfNodePtr& old = imported_.nodes.at(id).anf;
      regions_[old] = fused;
      heirs_[old] = heir_of(imported_.nodes.at(id), made, fused);
    }
  }

  /// A region has its predecessors already.
  void keep_order(gkfuse_node before, gkfuse_node after) {
    const CNodePtr& later = imported_.nodes.at(after).anf;
    if (heirs_.count(later) == 0) awaited_[later].push_back(imported_.nodes.at(before).anf);
  }

  void rewire() {
    // MindSpore's later passes do not all see through an item of a tuple that is made on the spot.
    for (const AnfNodePtr& node : TopoSort(target_->get_return())) {
      if (op_of(node) != "TupleGetItem") continue;
      const auto item = node->cast<CNodePtr>();
      if (regions_.count(item->input(1)) == 0 || !item->input(2)->isa<ValueNode>()) continue;
      const auto tuple = heirs_[item->input(1)]->cast<CNodePtr>();
      if (op_of(tuple) != "MakeTuple") continue;
      heirs_[node] = tuple->input(1 + common::AnfAlgo::GetTupleGetItemOutIndex(item));
      regions_[node] = regions_[item->input(1)];
    }
    std::vector<std::tuple<CNodePtr, size_t, AnfNodePtr>> edges;
    std::set<AnfNodePtr> seen;
    for (AnfNodePtrList open = {target_->get_return()}; !open.empty();) {
      const auto node = open.back()->cast<CNodePtr>();
      open.pop_back();
      if (node == nullptr || !seen.insert(node).second) continue;
      const AnfNodePtrList inputs = new_inputs_of(node);
      for (size_t i = 0; i < inputs.size(); ++i) {
        open.push_back(inputs[i]);
        if (inputs[i] != node->input(i)) edges.emplace_back(node, i, inputs[i]);
      }
    }

    // The manager tracks only the nodes that the graph reaches, so the edges of new ones are set behind its back.
    const FuncGraphManagerPtr manager = manager_of(target_);
    FuncGraphTransaction change = manager->Transact();
    for (const auto& [node, index, input] : edges) {
      if (manager->all_nodes().contains(node)) {
        change.SetEdge(node, static_cast<int>(index), input);
      } else {
        node->set_input(index, input);
      }
    }
    change.Commit();
  }

 private:
  AnfNodePtrList new_inputs_of(const CNodePtr& node) {
    AnfNodePtrList inputs = node->inputs();
    const bool is_state = op_of(node) == "UpdateState" && own_states_.count(node) == 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const AnfNodePtr old = inputs[i];
      if (is_state && i >= kFirstAttachment) {
        inputs[i] = attachment_for(old);
        const std::string op = op_of(old);
        const bool may_be_dropped = inputs[i] != old || op == "MakeTuple" || op == "TupleGetItem" || op == "Depend";
        if (i > kFirstAttachment && may_be_dropped) inputs[1] = state_after(inputs[1], old);
      } else if (heirs_.count(old) != 0) {
        inputs[i] = heirs_[old];
      }
    }
    for (const AnfNodePtr& earlier : awaited_[node]) {
      const bool has_state = HasAbstractUMonad(inputs.back());
      has_state ? inputs.back() = state_after(inputs.back(), earlier)
                : inputs[1] = depend(inputs[1], attachment_for(earlier));
    }
    return inputs;
  }

  /// What to wait for, in order to come after `node`.
  AnfNodePtr attachment_for(const AnfNodePtr& node) {
    if (const auto region = regions_.find(node); region != regions_.end()) return region->second;
    if (!works_in_place(node)) return node;
    AnfNodePtr& guarded = guarded_[node];
    if (guarded == nullptr) {
      const AnfNodePtr state = state_after(node->cast<CNodePtr>()->inputs().back(), node);
      own_states_.insert(state);
      guarded = depend(node, state);
    }
    return guarded;
  }

  /// A result that the region does not make has no readers left, only users that wait for it.
  AnfNodePtr heir_of(const Imported::Node& old, const std::map<gkfuse_value, AnfNodePtr>& made, const CNodePtr& fused) {
    AnfNodePtrList items;
    AbstractBasePtrList types;
    for (const gkfuse_value result : old.results) {
      const gkfuse_value storage = gkfuse_value_storage(graph_, result);
      const auto found = made.find(storage);
      const bool is_written_view = found == made.end() && storage != result;
      items.push_back(found != made.end() ? found->second
                      : is_written_view   ? depend(node_at(imported_.outlets.at(storage)), fused)
                                          : made.begin()->second);
      types.push_back(items.back()->abstract());
    }
    if (!is_tuple(old.anf->abstract())) return items[0];
    return new_node(std::make_shared<Primitive>("MakeTuple"), items, std::make_shared<abstract::AbstractTuple>(types));
  }

  CNodePtr new_node(const PrimitivePtr& primitive, AnfNodePtrList inputs, const AbstractBasePtr& type) {
    inputs.insert(inputs.begin(), NewValueNode(primitive));
    CNodePtr node = target_->NewCNode(inputs);
    node->set_abstract(type);
    return node;
  }

  AnfNodePtr new_constant(const ValuePtr& value) { return target_->NewValueNode(value->ToAbstract(), value); }

  AnfNodePtr node_at(const Outlet& outlet) {
    if (!outlet.item) return outlet.node;
    return new_node(std::make_shared<Primitive>("TupleGetItem"),
                    {outlet.node, new_constant(MakeValue(static_cast<int64_t>(*outlet.item)))}, abstract_of(outlet));
  }

  AnfNodePtr state_after(const AnfNodePtr& state, const AnfNodePtr& node) {
    return new_node(std::make_shared<Primitive>("UpdateState"), {state, node}, state->abstract());
  }

  AnfNodePtr depend(const AnfNodePtr& value, const AnfNodePtr& awaited) {
    return new_node(std::make_shared<Primitive>("Depend"), {value, awaited}, value->abstract());
  }

  KernelGraphPtr target_;
  const gkfuse_graph* graph_;
  Imported imported_;
  /// By the node that is replaced: what its readers get, and the region's node.
  std::map<AnfNodePtr, AnfNodePtr> heirs_;
  std::map<AnfNodePtr, CNodePtr> regions_;
  /// By a node that stays: those that it must come after, though nothing says so.
  std::map<AnfNodePtr, AnfNodePtrList> awaited_;
  std::map<AnfNodePtr, AnfNodePtr> guarded_;
  std::set<AnfNodePtr> own_states_;
};

}  // namespace

void replace_regions(const KernelGraphPtr& target, const gkfuse_graph* graph, Imported imported,
                     const std::vector<RegionPtr>& regions) {
  if (regions.empty()) return;
  Replacer replacer(target, graph, std::move(imported));
  for (const RegionPtr& region : regions) replacer.add(region);
  const auto keep = [](void* context, gkfuse_node before, gkfuse_node after) {
    static_cast<Replacer*>(context)->keep_order(before, after);
  };
  if (gkfuse_unstated_orders(graph, keep, &replacer) < 0) throw std::runtime_error(gkfuse_last_error());
  replacer.rewire();
}

}  // namespace gkfuse::adapter
