// From MindSpore's graph to gkfuse's.
#pragma once

#include <map>
#include <optional>

#include "anf.h"

namespace gkfuse::adapter {

/// Where MindSpore holds a value: in a node, or in one item of a node's tuple.
struct Outlet {
  AnfNodePtr node;
  std::optional<size_t> item = {};
};

/// What gkfuse's ids stand for.
struct Imported {
  struct Node {
    CNodePtr anf;
    std::vector<gkfuse_value> results;
  };

  std::map<gkfuse_node, Node> nodes;
  std::map<gkfuse_value, Outlet> outlets;
};

/// Describes the whole of `source` in `graph`, in the order in which MindSpore would run it.
Imported import_graph(const mindspore::KernelGraphPtr& source, gkfuse_graph* graph);

}  // namespace gkfuse::adapter
