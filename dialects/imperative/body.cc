#include "dialects/imperative/body.h"

#include <algorithm>
#include <charconv>

namespace gkfuse {
namespace {

Body try_body(const Emit& emit, const Values& operands, const std::vector<TensorType>& types, Device device) {
  Builder builder;
  Body body;
  Values own;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Node* constant = operands[i].builder().graph().defined_by(operands[i].id(), Op::kConstant);
    own.push_back(constant != nullptr ? builder.constant(constant->attrs[attr::kValue])
                                      : builder.input(fmt::format("in{}", i), types[i]));
    body.operands.push_back(own.back().id());
  }
  for (const Value result : emit(builder, own, device))
    builder.output(fmt::format("out{}", builder.graph().outputs().size()), result);
  body.graph = builder.finish();
  return body;
}

}  // namespace

std::optional<size_t> Body::updated_by(ValueId value) const {
  const auto target = std::ranges::find(operands, graph.storage(value));
  if (graph.storage(value) == value || target == operands.end()) return std::nullopt;
  return target - operands.begin();
}

Body infer_body(const Emit& emit, const Values& operands, Device device) {
  std::vector<TensorType> types = types_of(operands);
  for (std::vector<Tie> ties;;) {
    try {
      Body body = try_body(emit, operands, types, device);
      body.ties = std::move(ties);
      return body;
    } catch (const UnequalShapes& unequal) {
      const std::optional<Tie> tie = tie_for(unequal);
      if (!tie || tied(types, {*tie}) == types) throw;
      types = tied(std::move(types), {ties.emplace_back(*tie)});
    }
  }
}

Extent reference_to(ValueId value, size_t axis) { return Extent::symbol(fmt::format("%{}.{}", value, axis)); }

std::optional<std::pair<ValueId, size_t>> referent_of(const std::string& symbol) {
  if (!symbol.starts_with('%')) return std::nullopt;
  std::pair<ValueId, size_t> referent;
  const char* end = symbol.data() + symbol.size();
  const char* dot = std::from_chars(symbol.data() + 1, end, referent.first).ptr;
  if (dot != end) std::from_chars(dot + 1, end, referent.second);
  return reference_to(referent.first, referent.second).as_symbol() == symbol ? std::optional(referent) : std::nullopt;
}

void ShapeOperands::note(const Extent& extent, std::vector<ValueId>& operands) {
  std::vector<std::string> symbols;
  extent.collect_symbols(symbols);
  for (std::string& symbol : symbols) {
    const std::optional<std::pair<ValueId, size_t>> referent = referent_of(symbol);
    if (!referent) throw BadInput("no tensor has the extent '{}' along an axis", symbol);
    const size_t operand = std::ranges::find(operands, referent->first) - operands.begin();
    if (operand == operands.size()) operands.push_back(referent->first);
    references_.push_back({std::move(symbol), operand, referent->second});
  }
}

Bindings ShapeOperands::bind(const Values& operands) const {
  Bindings bindings;
  for (const auto& [symbol, operand, axis] : references_) {
    const Shape shape = operands[operand].shape();
    bindings[symbol] = shape[normalize_axis(static_cast<int64_t>(axis), shape.size())];
  }
  return bindings;
}

}  // namespace gkfuse
