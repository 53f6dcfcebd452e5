// Which statements must keep their order because they touch the same memory.
#pragma once

#include <vector>

#include "dialects/imperative/graph.h"

namespace gkfuse {

struct Hazard {
  NodeId before;
  NodeId after;
  ValueId owner;
  /// `after` reads or replaces what `before` wrote.
  bool follows_write;
};

/// Whether the statement only says where its results lie, and reads nothing.
bool makes_views(const ImperativeGraph& graph, NodeId id);

/// Each access follows the last write, and each write the reads since. Making a tensor is no write.
std::vector<Hazard> find_hazards(const ImperativeGraph& graph);

/// Those of `hazards` whose order follows neither from operands nor from the graph's orders. A host keeps them only by
/// the order in which it happens to run its nodes.
std::vector<Order> unstated_orders(const ImperativeGraph& graph, const std::vector<Hazard>& hazards);

}  // namespace gkfuse
