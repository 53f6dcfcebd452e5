// For one layout at a time, the choice is a minimum cut. A value must be converted, once, if some of the operators
// that touch it work on blocks and others do not. An operator without a rule and the graph's plain ports are on one
// side, and its blocked ports on the other.
//
// On blocks the padding holds whatever the arithmetic makes of it. It is masked before a reduction and before a port.
#include "expanders/assign_layouts.h"

#include <algorithm>
#include <unordered_map>

#include "expanders/blocks.h"
#include "expanders/composites.h"
#include "expanders/expand.h"
#include "expanders/min_cut.h"
#include "ir/notation.h"
#include "ir/reduction.h"
#include "ir/two_passes.h"

namespace gkfuse {
namespace {

/// The blocked side of a conversion.
std::optional<Blocking> converted_by(const Graph& graph, const Node& node) {
  if (node.op.get() != &conversion_op()) return std::nullopt;
  const TensorType& operand = graph.type(node.operands[0]);
  return Blocking(operand.layout != Layout::kRowMajor ? operand : graph.type(node.result()));
}

class Assigner {
 public:
  Assigner(const Graph& graph, Blocking blocking) : graph_(graph), blocking_(std::move(blocking)) { choose(); }

  Values visit(Builder& builder, const Node& node, const Values& operands) {
    const TensorType& type = graph_.type(node.result());
    if (converted_by(graph_, node) == blocking_) {
      if (type.layout == Layout::kRowMajor) {
        const Shape shape = blocking_for(type.shape).permuted(type.shape);
        pieces_[node.result()] = crop(stored_to_pieces(operands[0]), Ints(shape.size()), shape);
      } else if (const auto known = pieces_.find(node.operands[0]); known != pieces_.end()) {
        const Value clean = masked(known->second, type.shape, axis_range(0, rank()), Scalar::of(type.dtype, 0));
        return {pieces_to_stored(pad_to(clean, blocking_.permuted(type.shape)), type)};
      }
    } else if (on_blocks_[&node - graph_.nodes().data()]) {
      const Value pieces = pieces_[node.result()] = work_on_blocks(builder, node, operands);
      return {pieces_to_logical(pieces, blocking_for(type.shape), type.shape)};
    }
    return builder.copy(graph_, node, operands);
  }

 private:
  size_t rank() const { return blocking_.blocks.size(); }

  /// An extent of 1 gets no padding, so that it still broadcasts.
  Blocking blocking_for(const Shape& shape) const {
    Blocking own = blocking_;
    for (size_t axis = 0; axis < rank(); ++axis) {
      if (shape[axis] == 1 && own.blocks[axis] != 0) own.blocks[axis] = 1;
    }
    return own;
  }

  bool is_flexible(const Node& node) const {
    const Shape& shape = graph_.type(node.result()).shape;
    const auto is_sized = [&](ValueId value) {
      const Extent count = graph_.type(value).stored_count();
      return count.is_static() && count != 0;
    };
    if (shape.size() != rank() || !is_sized(node.result()) || !std::ranges::all_of(node.operands, is_sized))
      return false;
    switch (node.op->layout_rule) {
      case LayoutRule::kNone:
        return false;
      case LayoutRule::kAgnostic:
      case LayoutRule::kBroadcast:
        return true;
      case LayoutRule::kReduce:
        return node.attrs[attr::kKeepDims];
      case LayoutRule::kDynamic:
        break;
    }
    const size_t axis = normalize_axis(node.attrs[attr::kAxis], rank());
    return blocking_.blocks[axis] == 0 || std::ranges::all_of(node.operands, [&](ValueId part) {
             return graph_.type(part).shape[axis].value() % blocking_.blocks[axis] == 0;
           });
  }

  void choose() {
    MinCut cut;
    std::vector<size_t> vertices;
    std::vector<std::vector<size_t>> touching(graph_.value_count());
    for (const Node& node : graph_.nodes()) {
      const bool converts = converted_by(graph_, node) == blocking_;
      vertices.push_back(converts ? MinCut::kSource : is_flexible(node) ? cut.add_vertex() : MinCut::kSink);
      for (const ValueId value : node.operands) touching[value].push_back(vertices.back());
      for (const ValueId value : node.results) touching[value].push_back(vertices.back());
    }
    for (const Port& port : graph_.inputs()) touching[port.value].push_back(MinCut::kSink);
    for (const Port& port : graph_.outputs()) touching[port.value].push_back(MinCut::kSink);
    for (ValueId value = 0; value < touching.size(); ++value) {
      const TensorType& type = graph_.type(value);
      const bool is_free = type.layout != Layout::kRowMajor || type.stored_count() == 1;
      if (!is_free) cut.add_group(touching[value], type.bytes().estimate());
    }
    const std::vector<bool> is_with_source = cut.solve();
    for (const size_t vertex : vertices) on_blocks_.push_back(is_with_source[vertex]);
  }

  Value pieces_of(ValueId id, Value logical) const {
    if (const auto known = pieces_.find(id); known != pieces_.end()) return known->second;
    Shape shape = logical.shape();
    shape.insert(shape.begin(), rank() - shape.size(), 1);
    return logical_to_pieces(reshape(logical, shape), blocking_for(shape));
  }

  /// With `filler` in the padding of those logical axes.
  Value masked(Value pieces, const Shape& shape, const Ints& axes, Scalar filler) const {
    Builder& builder = pieces.builder();
    for (const int64_t axis : axes) {
      Shape line(rank(), 1);
      line[axis] = shape[axis];
      const Blocking own = blocking_for(line);
      if (own.padded(line) == line) continue;
      Tensor inside(DType::kBool, static_shape(own.permuted(line)));
      std::ranges::fill(inside.bytes().first(line[axis].value()), std::byte{1});
      pieces = select(builder.constant(inside), pieces, builder.constant(Tensor(filler)));
    }
    return pieces;
  }

  Value work_on_blocks(Builder& builder, const Node& node, Values operands) const {
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = pieces_of(node.operands[i], operands[i]);
    const Op op = *node.op->basic;
    const TensorType& type = graph_.type(node.result());
    if (is_elementwise(op)) return builder.emit(op, operands, node.attrs);
    if (op == Op::kBroadcastTo) return broadcast_to(operands[0], blocking_for(type.shape).permuted(type.shape));
    if (op == Op::kConcat)
      return concat(operands, blocking_.places_of(normalize_axis(node.attrs[attr::kAxis], rank()))[0]);
    const Ints axes = reduced_axis_list(node.attrs, rank());
    Ints places;
    for (const int64_t axis : axes) std::ranges::copy(blocking_.places_of(axis), std::back_inserter(places));
    const Scalar neutral = identity_of(combiner_of(op), type.dtype);
    return reduce(op, masked(operands[0], graph_.type(node.operands[0]).shape, axes, neutral), places);
  }

  const Graph& graph_;
  const Blocking blocking_;
  /// By node.
  std::vector<bool> on_blocks_;
  /// For each value that is made on blocks, its permuted pieces in the new graph.
  std::unordered_map<ValueId, Value> pieces_;
};

}  // namespace

Graph assign_layouts(const Graph& graph) {
  Graph assigned = expand_formulas(graph);
  assigned = in_two_passes(assigned).value_or(assigned);  // Only a plain reduction has a filler for the padding.
  std::vector<Blocking> blockings;
  for (const Node& node : assigned.nodes()) {
    const std::optional<Blocking> blocking = converted_by(assigned, node);
    if (blocking && std::ranges::count(blockings, *blocking) == 0) blockings.push_back(*blocking);
  }
  for (const Blocking& blocking : blockings) {
    Assigner assigner(assigned, blocking);
    assigned = rewrite(assigned, std::bind_front(&Assigner::visit, &assigner));
  }
  return assigned;
}

}  // namespace gkfuse
