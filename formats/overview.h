// Draws a graph with one box for each kernel, in the boxes of their scopes.
#pragma once

#include "formats/scope_tree.h"

namespace gkfuse {

struct Overview {
  /// What a box of the picture stands for: one node, or else closed scopes that differ only in their numbers.
  struct Box {
    NodeId node = 0;
    std::vector<const ScopeTree*> scopes = {};
  };

  /// In Graphviz's language. It names nothing outside the scope, so equal layers have equal pictures.
  std::string dot;
  /// The box `i` has the id "box<i>".
  std::vector<Box> boxes;
};

/// As a box says it, also for a node that is no kernel.
std::string pattern_of(const Node& node);

enum class Children : uint8_t { kOpen, kClosed };

Overview overview_of(const Graph& graph, const ScopeTree& scope, Children children);

}  // namespace gkfuse
