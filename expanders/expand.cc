#include "expanders/expand.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "expanders/blocks.h"
#include "expanders/composites.h"
#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

class Expander {
 public:
  Expander(const Graph& graph, bool keeps_conversions) : graph_(graph), keeps_conversions_(keeps_conversions) {}

  Values expand(Builder& builder, const Node& node, const Values& operands) {
    if (const std::optional<Value> updated = assign_only_rows(node, operands)) return {*updated};
    if (node.kernel || node.is(Op::kReshape) || node.is(Op::kAssign) || declines(node, operands)) {
      return builder.copy(graph_, node, operands);
    }
    Values logical;
    for (const Value operand : operands) logical.push_back(to_logical(operand));
    if (node.op->basic) return builder.copy(graph_, node, logical);

    Values results = apply_formula(*node.op, logical, node.attrs);
    for (size_t i = 0; i < results.size(); ++i) results[i] = to_type(results[i], graph_.type(node.results[i]));
    if (node.op->name == "TensorScatterUpdate" && node.op->text.empty()) scatters_[node.result()] = operands;
    for (const Update& update : node.op->updates) {
      results[update.result] = builder.emit(Op::kAssign, {operands[update.operand], results[update.result]});
    }
    return results;
  }

 private:
  /// A scatter that is assigned to its own tensor, as for a cache of keys, need not rewrite the rest of it.
  std::optional<Value> assign_only_rows(const Node& node, const Values& operands) const {
    const auto scatter = node.is(Op::kAssign) ? scatters_.find(node.operands[1]) : scatters_.end();
    if (scatter == scatters_.end() || scatter->second[0] != operands[0]) return std::nullopt;
    const Value target = operands[0];
    const Value indices = scatter->second[1];
    const Value updates = scatter->second[2];
    const auto is_plain = [](Value x) { return x.type().layout == Layout::kRowMajor; };
    if (!std::ranges::all_of(scatter->second, is_plain)) return std::nullopt;
    const Shape whole = target.shape();
    const Shape named = indices.shape();
    Shape rows(whole.begin() + named.back().value(), whole.end());
    rows.insert(rows.begin(), element_count({named.begin(), named.end() - 1}));
    return target.builder().emit(Op::kAssignRows,
                                 {target, reshape(indices, {rows[0], named.back()}), reshape(updates, rows)});
  }

  static bool declines(const Node& node, const Values& operands) {
    if (node.op->basic) return false;
    try {
      infer_types(*node.op, types_of(operands), node.attrs);
      return false;
    } catch (const Unsupported&) {
      return true;
    }
  }

  Value to_logical(Value x) {
    if (x.builder().graph().type(x.id()).layout == Layout::kRowMajor) return x;
    const auto known = logical_.find(x.id());
    return known != logical_.end() ? known->second : logical_[x.id()] = convert(x, Layout::kRowMajor);
  }

  Value to_type(Value x, const TensorType& type) {
    const Value rounded = cast(x, type.dtype);
    if (type.layout == Layout::kRowMajor) return rounded;
    const Value blocked = convert(rounded, type.layout);
    logical_[blocked.id()] = rounded;
    return blocked;
  }

  Value convert(Value x, Layout layout) const {
    if (keeps_conversions_)
      return x.builder().emit_typed(conversion_op(), {x}, {}, {{x.dtype(), x.shape(), layout}})[0];
    return layout == Layout::kRowMajor ? unblock(x) : block(x, layout);
  }

  const Graph& graph_;
  const bool keeps_conversions_;
  /// The row-major twin of each blocked value, so that a chain of blocked operators converts only at its ends.
  std::unordered_map<ValueId, Value> logical_;
  /// The operands of each TensorScatterUpdate, by its result in the graph that is expanded.
  std::unordered_map<ValueId, Values> scatters_;
};

Graph expand_with(const Graph& graph, bool keeps_conversions) {
  Expander expander(graph, keeps_conversions);
  return rewrite(graph, std::bind_front(&Expander::expand, &expander));
}

}  // namespace

Graph expand(const Graph& graph) { return expand_with(graph, /*keeps_conversions=*/false); }

Graph expand_formulas(const Graph& graph) { return expand_with(graph, /*keeps_conversions=*/true); }

bool has_blocked_values(const Graph& graph) {
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    if (graph.type(value).layout != Layout::kRowMajor) return true;
  }
  return false;
}

bool is_plain(const Graph& graph) {
  return !has_blocked_values(graph) &&
         std::ranges::all_of(graph.nodes(), [](const Node& node) { return node.op->basic.has_value(); });
}

void require_expanded(const Graph& graph) {
  std::set<std::string_view> named;
  std::vector<std::string> refusals;
  for (const Node& node : graph.nodes()) {
    if (node.op->basic || node.kernel || !named.insert(node.source.op).second) continue;
    try {
      infer_types(*node.op, graph.types(node.operands), node.attrs);
      throw std::logic_error("an operator that can be expanded was not");
    } catch (const Unsupported& refusal) {
      refusals.push_back(fmt::format("{}: {}", to_string(node.source), refusal.what()));
    }
  }
  if (!refusals.empty()) throw Unsupported("{}", fmt::join(refusals, "\n  and "));
}

}  // namespace gkfuse
