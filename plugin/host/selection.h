// Which of a host's statements gkfuse takes, and how it treats their views.
//
// A view is *live* if it can show that it shares memory: its owner is an input or is written to, or it is returned. No
// region makes a tensor of one. Each that reads it makes it anew from its base, and the host keeps the node if it needs
// the view itself. Any other view is as good as a copy.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "dialects/imperative/hazards.h"
#include "plugin/host/options.h"

namespace gkfuse {

using Reasons = std::map<NodeId, std::string>;

/// Why the host keeps statements, by its own word or by the options.
Reasons reasons_to_keep(const ImperativeGraph& graph, const HostOptions& options);

class Selection {
 public:
  /// The host keeps the statements of `reasons`, and those whose memory gkfuse cannot follow.
  Selection(const ImperativeGraph& graph, Reasons reasons);

  const ImperativeGraph& graph() const { return graph_; }
  const Graph& skeleton() const { return graph_.skeleton(); }
  const Reasons& reasons() const { return reasons_; }
  const std::vector<Hazard>& hazards() const { return hazards_; }

  bool is_taken(NodeId id) const { return !reasons_.contains(id) && !skeleton().nodes()[id].is(Op::kConstant); }
  /// Whether a region that needs its results repeats it: a live view, a plain reshape, or arithmetic on shapes,
  /// unless the graph returns a number of that, which a region then gives.
  bool is_repeated(NodeId id) const;
  /// Whether it is a reshape that the host may run at any time.
  bool is_free_reshape(NodeId id) const;
  /// Whether any statement writes to its memory.
  bool is_written(ValueId value) const { return is_written_[graph_.owner(value)]; }

 private:
  /// What a region must be given, to read or write `value`.
  ValueId anchor_of(ValueId value) const;
  const char* obstacle_to_writing(ValueId target) const;

  const ImperativeGraph& graph_;
  Reasons reasons_;
  std::vector<Hazard> hazards_;
  /// By owner.
  std::vector<bool> is_written_;
  /// By variable: it, or a view of it, is an output.
  std::vector<bool> is_returned_;
  /// By node: whether an order starts from it.
  std::vector<bool> is_awaited_;
};

}  // namespace gkfuse
