#include "expanders/expand.h"

#include <algorithm>

#include <unordered_map>

#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {
namespace {

/// Permutes the last four axes.
Value permute_tiles(Value x, const Ints& order) {
  Ints perm = axis_range(0, x.rank() - order.size());
  for (const int64_t axis : order) perm.push_back(static_cast<int64_t>(x.rank() - order.size()) + axis);
  return transpose(x, perm);
}

/// The logical shape of a FRACTAL_NZ tensor with its padding.
Shape padded_shape(const Shape& stored) {
  Shape shape(stored.begin(), stored.end() - 4);
  shape.insert(shape.end(), {stored.end()[-3] * kFractalTile, stored.end()[-4] * kFractalTile});
  return shape;
}

Value from_fractal(Value x) {
  const Shape stored = x.type().stored_shape();
  const Value padded = reshape(permute_tiles(reshape(x, stored), {1, 2, 0, 3}), padded_shape(stored));
  return crop(padded, Ints(x.rank(), 0), x.shape());
}

Value to_fractal(Value x) {
  const Shape shape = x.shape();
  const Shape stored = TensorType{x.dtype(), shape, Layout::kFractalNZ}.stored_shape();
  const Shape padded = padded_shape(stored);
  Ints tail;
  for (size_t axis = 0; axis < shape.size(); ++axis) tail.push_back((padded[axis] - shape[axis]).value());
  Shape tiles(stored.begin(), stored.end() - 4);
  tiles.insert(tiles.end(), {stored.end()[-3], kFractalTile, stored.end()[-4], kFractalTile});
  const Value whole = pad(x, Ints(shape.size(), 0), tail);
  return reshape(permute_tiles(reshape(whole, tiles), {2, 0, 1, 3}), shape, Layout::kFractalNZ);
}

class Expander {
 public:
  explicit Expander(const Graph& graph) : graph_(graph) {}

  Values expand(Builder& builder, const Node& node, const Values& operands) {
    if (node.kernel || node.is(Op::kReshape) || node.is(Op::kAssign) || declines(node, operands)) {
      return builder.copy(graph_, node, operands);
    }
    Values logical;
    for (const Value operand : operands) logical.push_back(to_logical(operand));
    if (node.op->basic) return builder.copy(graph_, node, logical);

    Values results = apply_formula(*node.op, logical, node.attrs);
    for (size_t i = 0; i < results.size(); ++i) results[i] = to_type(results[i], graph_.type(node.results[i]));
    for (const Update& update : node.op->updates) {
      results[update.result] = builder.emit(Op::kAssign, {operands[update.operand], results[update.result]});
    }
    return results;
  }

 private:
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
    return known != logical_.end() ? known->second : logical_[x.id()] = from_fractal(x);
  }

  Value to_type(Value x, const TensorType& type) {
    const Value rounded = cast(x, type.dtype);
    if (type.layout == Layout::kRowMajor) return rounded;
    const Value blocked = to_fractal(rounded);
    logical_[blocked.id()] = rounded;
    return blocked;
  }

  const Graph& graph_;
  /// The row-major twin of each blocked value, so that a chain of blocked operators converts only at its ends.
  std::unordered_map<ValueId, Value> logical_;
};

}  // namespace

Graph expand(const Graph& graph) {
  Expander expander(graph);
  return rewrite(graph, std::bind_front(&Expander::expand, &expander));
}

bool is_plain(const Graph& graph) {
  for (ValueId value = 0; value < graph.value_count(); ++value) {
    if (graph.type(value).layout != Layout::kRowMajor) return false;
  }
  return std::ranges::all_of(graph.nodes(), [](const Node& node) { return node.op->basic.has_value(); });
}

void require_expanded(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (node.op->basic || node.kernel) continue;
    std::vector<TensorType> types;
    for (const ValueId operand : node.operands) types.push_back(graph.type(operand));
    in_context(to_string(node.source), [&] { infer_types(*node.op, types, node.attrs); });
    throw std::logic_error("an operator that can be expanded was not");
  }
}

}  // namespace gkfuse
