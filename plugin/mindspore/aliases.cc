#include "aliases.h"

#include <algorithm>

namespace gkfuse::adapter {
namespace {

using Nodes = std::set<AnfNodePtr>;

/// Which memory a node's result may lie in.
struct Memory {
  /// The nodes that made it, and those of them that a view leads to.
  Nodes owners;
  Nodes viewed;

  void include(const Memory& other) {
    owners.insert(other.owners.begin(), other.owners.end());
    viewed.insert(other.viewed.begin(), other.viewed.end());
  }
};

bool writes_memory(const CNodePtr& node) {
  const auto primitive = mindspore::GetCNodePrimitive(node);
  return primitive != nullptr && mindspore::GetPrimitiveFlag(primitive, "side_effect_mem") && !is_view(node);
}

bool is_reference(const AnfNodePtr& node) {
  return node->abstract() != nullptr && node->abstract()->isa<mindspore::abstract::AbstractRefTensor>();
}

}  // namespace

std::set<AnfNodePtr> find_aliasing_nodes(const AnfNodePtrList& sorted_nodes) {
  std::map<AnfNodePtr, Memory> memory_of;
  /// By owner.
  std::map<AnfNodePtr, Nodes> views;
  std::map<AnfNodePtr, Nodes> writers;
  Nodes exported;
  for (const AnfNodePtr& node : sorted_nodes) {
    Memory& memory = memory_of[node] = {{node}, {}};
    const auto call = node->cast<CNodePtr>();
    if (call == nullptr || is_monad(node)) continue;
    const std::string op = op_of(node);
    const AnfNodePtrList inputs = inputs_of(call);
    if (op == "Load" || op == "Depend" || op == "TupleGetItem" || is_view(call)) {
      memory = memory_of[inputs[0]];
    } else if (op == "MakeTuple") {
      for (const AnfNodePtr& input : inputs) memory.include(memory_of[input]);
    } else if (op == "Return" || op == "Call" || op == "Partial" || op == "Switch") {
      for (const AnfNodePtr& input : inputs) exported.merge(Nodes(memory_of[input].viewed));
    } else if (writes_memory(call)) {
      for (const AnfNodePtr& input : inputs) {
        if (input != inputs[0] && !is_reference(input)) continue;
        if (is_reference(node)) memory.include(memory_of[input]);
        for (const AnfNodePtr& owner : memory_of[input].owners) writers[owner].insert(node);
      }
    }
    if (!is_view(call)) continue;
    memory.viewed = memory.owners;
    for (const AnfNodePtr& owner : memory.owners) views[owner].insert(node);
  }

  Nodes aliasing;
  for (auto& [owner, its_views] : views) {
    if (writers[owner].empty() && exported.count(owner) == 0) continue;
    aliasing.merge(its_views);
    aliasing.merge(writers[owner]);
  }
  return aliasing;
}

}  // namespace gkfuse::adapter
