// New nodes are built beside the old ones, and may name those. One walk then turns every edge to an old node's heir.
#include "replace.h"

#include <algorithm>

#include "ir/graph_utils.h"

namespace gkfuse::adapter {
namespace {

using namespace mindspore;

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
    if (about.predecessors.count != 0) inputs.push_back(state_after(about.predecessors));

    std::vector<gkfuse_value> results = listed(about.outputs);
    results.insert(results.end(), about.updated.ids, about.updated.ids + about.updated.count);
    AbstractBasePtrList types;
    for (const gkfuse_value result : results) types.push_back(abstract_of(imported_.outlets.at(result)));
    const bool is_single = types.size() == 1;
    const CNodePtr fused = new_node(register_operator(region), inputs,
                                    is_single ? types[0] : std::make_shared<abstract::AbstractTuple>(types));
    fused->set_scope(imported_.nodes.at(about.nodes.ids[0]).anf->scope());

    std::map<gkfuse_value, AnfNodePtr> made;
    for (size_t i = 0; i < results.size(); ++i) made[results[i]] = is_single ? fused : node_at({fused, i});
    for (const gkfuse_value output : listed(about.outputs)) imported_.outlets[output] = {made[output]};
    for (const gkfuse_node id : listed(about.nodes)) bequeath(imported_.nodes.at(id), made);
  }

  void rewire() {
    const auto heir_of = [&](const AnfNodePtr& node) { return heirs_.count(node) != 0 ? heirs_[node] : node; };
    // MindSpore's later passes do not all see through an item of a tuple that is made on the spot.
    for (const AnfNodePtr& node : TopoSort(target_->get_return())) {
      if (op_of(node) != "TupleGetItem") continue;
      const auto item = node->cast<CNodePtr>();
      if (heirs_.count(node) != 0 || heirs_.count(item->input(1)) == 0) continue;
      heirs_[node] =
          heirs_[item->input(1)]->cast<CNodePtr>()->input(1 + common::AnfAlgo::GetTupleGetItemOutIndex(item));
    }
    std::vector<std::tuple<CNodePtr, size_t, AnfNodePtr>> edges;
    std::set<AnfNodePtr> seen;
    for (AnfNodePtrList open = {target_->get_return()}; !open.empty();) {
      const auto node = open.back()->cast<CNodePtr>();
      open.pop_back();
      if (node == nullptr || !seen.insert(node).second) continue;
      for (size_t i = 0; i < node->size(); ++i) {
        open.push_back(heir_of(node->input(i)));
        if (open.back() != node->input(i)) edges.emplace_back(node, i, open.back());
      }
    }
    // The manager tracks only the nodes that the graph reaches, so the edges of new ones are set behind its back.
    const FuncGraphManagerPtr manager = target_->manager() != nullptr ? target_->manager() : Manage(target_);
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

  AnfNodePtr state_after(gkfuse_ids predecessors) {
    AnfNodePtrList inputs = {new_constant(kUMonad)};
    for (const gkfuse_node id : listed(predecessors)) inputs.push_back(imported_.nodes.at(id).anf);
    return new_node(std::make_shared<Primitive>("UpdateState"), inputs, kUMonad->ToAbstract());
  }

  /// A result that the region does not make has no readers left, only users that wait for it.
  void bequeath(const Imported::Node& old, const std::map<gkfuse_value, AnfNodePtr>& made) {
    AnfNodePtrList items;
    AbstractBasePtrList types;
    for (const gkfuse_value result : old.results) {
      const auto found = made.find(gkfuse_value_storage(graph_, result));
      items.push_back(found != made.end() ? found->second : made.begin()->second);
      types.push_back(items.back()->abstract());
    }
    heirs_[old.anf] = is_tuple(old.anf->abstract()) ? new_node(std::make_shared<Primitive>("MakeTuple"), items,
                                                               std::make_shared<abstract::AbstractTuple>(types))
                                                    : items[0];
  }

  KernelGraphPtr target_;
  const gkfuse_graph* graph_;
  Imported imported_;
  std::map<AnfNodePtr, AnfNodePtr> heirs_;
};

}  // namespace

void replace_regions(const KernelGraphPtr& target, const gkfuse_graph* graph, Imported imported,
                     const std::vector<RegionPtr>& regions) {
  Replacer replacer(target, graph, std::move(imported));
  for (const RegionPtr& region : regions) replacer.add(region);
  replacer.rewire();
}

}  // namespace gkfuse::adapter
