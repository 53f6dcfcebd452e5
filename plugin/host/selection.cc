#include "plugin/host/selection.h"

#include <algorithm>

#include "dialects/imperative/views.h"

namespace gkfuse {
namespace {

constexpr const char* kHiddenView = "it shares memory that is updated through a view that stays with the host";

bool can_write_through(const ImperativeGraph& graph, ValueId view) try {
  const Node& node = graph.skeleton().nodes()[*graph.skeleton().producer(view)];
  const Statement& statement = graph.statement(*graph.skeleton().producer(view));
  const size_t base = std::ranges::find(statement.operands, graph.variable(view).base) - statement.operands.begin();
  const Emit write_back = [&](Builder& builder, const Values& operands, Device device) {
    const Value shown = statement.emit(builder, operands, device)[view - node.result()];
    return Values{write_through(shown, operands[base], shown)};
  };
  Values operands;
  for (const ValueId operand : statement.operands) operands.push_back(graph.value(operand));
  infer_body(write_back, operands, Device::kCpu);
  return true;
} catch (const Refusal&) {
  return false;
}

}  // namespace

Reasons reasons_to_keep(const ImperativeGraph& graph, const HostOptions& options) {
  const Graph& skeleton = graph.skeleton();
  const auto is_empty = [&](ValueId value) { return skeleton.type(value).stored_count() == 0; };
  Reasons reasons;
  for (NodeId id = 0; id < skeleton.nodes().size(); ++id) {
    const Statement& statement = graph.statement(id);
    if (!statement.reason.empty()) {
      reasons[id] = statement.reason;
    } else if (!statement.emit || (statement.is_folded && !graph.is_returned(id))) {
      continue;
    } else if (options.disabled_operators.contains(statement.source.op) ||
               (statement.has_composites && options.disabled_passes.contains("expand"))) {
      reasons[id] = "an option leaves it out";
    } else if (std::ranges::any_of(statement.operands, is_empty) ||
               (!statement.is_folded && std::ranges::any_of(skeleton.nodes()[id].results, is_empty))) {
      reasons[id] = "it has an empty tensor, or a value that is no tensor";
    }
  }
  return reasons;
}

Selection::Selection(const ImperativeGraph& graph, Reasons reasons)
    : graph_(graph),
      reasons_(std::move(reasons)),
      hazards_(find_hazards(graph)),
      is_written_(skeleton().value_count()),
      is_returned_(skeleton().value_count()),
      is_awaited_(skeleton().nodes().size()) {
  const size_t count = skeleton().nodes().size();
  for (const Port& output : skeleton().outputs()) is_returned_[output.value] = true;
  for (ValueId value = skeleton().value_count(); value-- > 0;) {
    const Variable& variable = graph.variable(value);
    if (is_returned_[value] && variable.sharing != Sharing::kOwner) is_returned_[variable.base] = true;
  }
  for (NodeId id = 0; id < count; ++id) {
    for (const ValueId target : graph.statement(id).written) is_written_[graph.owner(target)] = true;
  }

  std::vector<bool> is_written_by_us(skeleton().value_count());
  for (NodeId id = 0; id < count; ++id) {
    const std::vector<ValueId>& written = graph.statement(id).written;
    for (size_t i = 0; i < written.size() && is_taken(id); ++i) {
      if (const char* obstacle = obstacle_to_writing(written[i])) reasons_[id] = obstacle;
    }
    for (size_t i = 0; i < written.size() && is_taken(id); ++i) is_written_by_us[graph.owner(written[i])] = true;
  }
  // The host hands a region a dense copy of such a view, which would miss that region's writes.
  const auto may_be_stale = [&](ValueId value) {
    return is_written_by_us[graph.owner(value)] && anchor_of(value) != graph.owner(value);
  };
  for (NodeId id = 0; id < count; ++id) {
    const Statement& statement = graph.statement(id);
    if (is_taken(id) && !statement.is_folded && std::ranges::any_of(statement.operands, may_be_stale))
      reasons_[id] = kHiddenView;
  }
  for (const Order& order : graph.orders()) is_awaited_[order.first] = true;
}

bool Selection::is_repeated(NodeId id) const {
  if (!is_taken(id)) return false;
  const auto is_live = [&](ValueId view) {
    return is_written(view) || is_returned_[view] || !skeleton().producer(graph_.owner(view));
  };
  const Statement& statement = graph_.statement(id);
  if (statement.is_folded) return !statement.emit || !graph_.is_returned(id);
  return (is_free_reshape(id) && statement.operands.size() == 1) ||
         (makes_views(graph_, id) && std::ranges::any_of(skeleton().nodes()[id].results, is_live));
}

bool Selection::is_free_reshape(NodeId id) const {
  const Node& node = skeleton().nodes()[id];
  return graph_.statement(id).only_reshapes && !is_awaited_[id] && !is_written(node.operands[0]) &&
         !is_written(node.result()) && !graph_.has_open_rank(node.operands[0]);
}

ValueId Selection::anchor_of(ValueId value) const {
  value = graph_.without_aliases(value);
  const bool is_followed = graph_.variable(value).sharing == Sharing::kView && is_repeated(*skeleton().producer(value));
  return is_followed ? anchor_of(graph_.variable(value).base) : value;
}

const char* Selection::obstacle_to_writing(ValueId target) const {
  const ValueId owner = graph_.owner(target);
  if (anchor_of(target) != owner) return kHiddenView;
  if (skeleton().defined_by(owner, Op::kConstant) != nullptr) return "it updates a constant";
  for (ValueId view = graph_.without_aliases(target); view != owner;
       view = graph_.without_aliases(graph_.variable(view).base)) {
    if (!can_write_through(graph_, view)) return "it writes through a view that shows an element twice";
  }
  return nullptr;
}

}  // namespace gkfuse
