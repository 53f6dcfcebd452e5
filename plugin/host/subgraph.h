// Cuts groups of statements out of a host's graph.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plugin/host/grouping.h"

namespace gkfuse {

struct Subgraph {
  /// The nodes that the host drops. It keeps a view or a reshape that is used outside the group, at no cost.
  std::vector<NodeId> replaced;
  std::vector<NodeId> predecessors;
  /// Variables of the host's graph, in the order of `source`'s ports.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  /// What a user would call the inputs.
  std::vector<std::string> labels;
  std::shared_ptr<const ImperativeGraph> source;

  const std::string& name() const { return source->skeleton().name; }
};

/// By group. Empty for one that has nothing to compute. `next_number` numbers their names.
std::vector<std::optional<Subgraph>> extract_subgraphs(const Selection& host, const std::vector<Group>& groups,
                                                       const std::function<size_t()>& next_number);

/// With all the graph's inputs, and those of its outputs that are not left in an input.
Subgraph extract_whole(const ImperativeGraph& host);

/// By input: another that is the very same tensor.
using Twins = std::map<size_t, size_t>;

/// A copy with the same ports, which reads each of those inputs from its twin. None of them may be an output.
std::shared_ptr<const ImperativeGraph> with_twins_merged(const ImperativeGraph& source, const Twins& twins);

}  // namespace gkfuse
