#include "fusion/estimator.h"

#include <algorithm>

namespace gkfuse {
namespace {

/// What follows in a form: an operand from inside the fusion, one from memory, a scalar, or the node itself.
enum Tag : char32_t { kInner, kOuter, kScalar, kEndOfNode };

}  // namespace

Estimator::Estimator(const Graph& graph, const Target& target)
    : target_(target), types_(graph.value_count()), definitions_(graph.value_count()) {
  std::unordered_map<std::string, char32_t> numbers;
  const auto number = [&](std::string text) {
    return numbers.try_emplace(std::move(text), numbers.size()).first->second;
  };
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    const bool repeats = value > 0 && graph.type(value) == graph.type(value - 1);
    types_[value] = repeats ? types_[value - 1] : number(to_string(graph.type(value)));
  }
  for (const Node& node : graph.nodes()) {
    if (!node.op->basic || node.is(Op::kConstant)) continue;
    std::string text = node.op->name;
    for (const Attribute& attribute : node.attrs) text += ' ' + to_string(attribute.value);
    definitions_[node.result()] = number(std::move(text));
  }
}

std::variant<Estimate, Reason> Estimator::estimate(const Fusion& fusion) {
  const auto [entry, is_new] = known_.try_emplace(form_of(fusion));
  if (is_new) {
    const std::variant<LoopSpace, Reason> space = build_loop_space(fusion);
    const Reason* reason = std::get_if<Reason>(&space);
    entry->second = reason != nullptr ? *reason : target_.estimate(std::get<LoopSpace>(space));
  }
  return entry->second;
}

std::variant<Estimate, Reason> Estimator::estimate_stages(const Fusion& fusion) {
  if (const auto in_one_nest = estimate(fusion); std::holds_alternative<Estimate>(in_one_nest)) return in_one_nest;
  const auto [entry, is_new] = known_stages_.try_emplace(form_of(fusion));
  if (is_new) {
    const std::variant<std::vector<Stages>, Reason> ways = build_stages(fusion);
    const Reason* reason = std::get_if<Reason>(&ways);
    entry->second = reason != nullptr ? *reason : target_.estimate_stages(std::get<0>(ways));
  }
  return entry->second;
}

std::u32string Estimator::form_of(const Fusion& fusion) const {
  std::u32string form;
  std::vector<ValueId> buffers;
  for (size_t place = 0; place < fusion.nodes.size(); ++place) {
    const Node& node = fusion.node_at(place);
    for (const ValueId operand : node.operands) {
      if (const std::optional<size_t> inner = fusion.place_of(operand)) {
        form += {kInner, static_cast<char32_t>(*inner)};
      } else if (fusion.graph.scalar(operand)) {
        form += {kScalar, types_[operand]};
      } else {
        const size_t buffer = std::ranges::find(buffers, operand) - buffers.begin();
        if (buffer == buffers.size()) buffers.push_back(operand);
        form += {kOuter, static_cast<char32_t>(buffer), types_[operand]};
      }
    }
    form += {kEndOfNode, definitions_[node.result()], types_[node.result()],
             static_cast<char32_t>(std::ranges::binary_search(fusion.outputs, node.result()))};
  }
  return form;
}

}  // namespace gkfuse
