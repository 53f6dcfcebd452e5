#include "dialects/imperative/hazards.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace gkfuse {

bool makes_views(const ImperativeGraph& graph, NodeId id) {
  return graph.statement(id).written.empty() &&
         std::ranges::all_of(graph.skeleton().nodes()[id].results,
                             [&](ValueId result) { return graph.variable(result).sharing == Sharing::kView; });
}

std::vector<Hazard> find_hazards(const ImperativeGraph& graph) {
  struct History {
    std::optional<NodeId> writer;
    std::vector<NodeId> readers;
  };
  std::unordered_map<ValueId, History> histories;
  std::vector<Hazard> hazards;
  for (NodeId id = 0; id < graph.skeleton().nodes().size(); ++id) {
    const Statement& statement = graph.statement(id);
    if (statement.is_folded || makes_views(graph, id)) continue;
    std::map<ValueId, bool> writes;
    for (const ValueId operand : statement.operands) writes[graph.owner(operand)] = false;
    for (const ValueId target : statement.written) writes[graph.owner(target)] = true;
    for (const auto& [owner, is_written] : writes) {
      History& history = histories[owner];
      if (history.writer) hazards.push_back({*history.writer, id, owner, true});
      if (!is_written) {
        history.readers.push_back(id);
        continue;
      }
      for (const NodeId reader : history.readers) hazards.push_back({reader, id, owner, false});
      history = {id, {}};
    }
  }
  return hazards;
}

std::vector<Order> unstated_orders(const ImperativeGraph& graph, const std::vector<Hazard>& hazards) {
  const std::vector<Node>& nodes = graph.skeleton().nodes();
  std::vector<std::vector<NodeId>> predecessors(nodes.size());
  for (const auto& [before, after] : graph.orders()) predecessors[after].push_back(before);
  for (NodeId id = 0; id < nodes.size(); ++id) {
    for (const ValueId operand : nodes[id].operands) {
      if (const std::optional<NodeId> producer = graph.skeleton().producer(operand))
        predecessors[id].push_back(*producer);
    }
  }
  std::map<NodeId, std::set<NodeId>> wanted;
  for (const Hazard& hazard : hazards) wanted[hazard.after].insert(hazard.before);

  std::vector<Order> orders;
  std::vector<NodeId> seen_from(nodes.size());
  for (auto& [after, missing] : wanted) {
    for (std::vector<NodeId> open = {after}; !open.empty() && !missing.empty();) {
      const NodeId id = open.back();
      open.pop_back();
      for (const NodeId earlier : predecessors[id]) {
        missing.erase(earlier);
        const bool may_lead_on = !missing.empty() && earlier > *missing.begin();
        if (may_lead_on && std::exchange(seen_from[earlier], after) != after) open.push_back(earlier);
      }
    }
    for (const NodeId before : missing) orders.emplace_back(before, after);
  }
  return orders;
}

}  // namespace gkfuse
