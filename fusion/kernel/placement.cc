// Each operator ties its operands' frames to its own. A tie may fail, as for x + transpose(x), and slices make none.
// That costs nothing here: only roots need a place, and every other value is computed wherever a root asks for it.
#include "fusion/kernel/placement.h"

#include <map>

#include "fusion/kernel/factoring.h"
#include "ir/reduction.h"

namespace gkfuse {
namespace {

/// An AxisSet has 64 bits, and a schedule may add an axis.
constexpr size_t kMaxAxes = 63;

using Dims = std::vector<Frame>;

Frame joined(const Dims& dims) {
  Frame frame;
  for (const Frame& dim : dims) frame.insert(frame.end(), dim.begin(), dim.end());
  return frame;
}

class Placer {
 public:
  explicit Placer(const Fusion& fusion) : fusion_(fusion), graph_(fusion.graph), nodes_(fusion.nodes.size()) {}

  std::optional<Placement> place() {
    for (size_t i = 0; i < nodes_.size(); ++i) frame_node(fusion_.node_at(i), nodes_[i]);
    for (const ValueId output : fusion_.outputs) nodes_[*fusion_.place_of(output)].is_root = true;

    Frame anchor;
    for (const Framed& node : nodes_) {
      if (node.is_root && size_of(node.loops()) > size_of(anchor)) anchor = node.loops();
    }
    // Uses of one input are tied last, since each may read it in its own way.
    for (const auto& [input, uses] : input_uses_) {
      for (const Frame& use : uses) factoring_.tie(uses[0], use, anchor);
    }
    for (const Framed& node : nodes_) {
      if (node.is_root) share_loops(node.loops(), anchor);
    }
    return on_axes(factoring_.leaves(anchor));
  }

 private:
  struct Framed {
    Frame result;
    Dims domain;
    bool is_root = false;

    Frame loops() const { return domain.empty() ? result : joined(domain); }
  };

  Dims fresh_dims(const Shape& shape) {
    Dims dims;
    for (const Extent& extent : shape) dims.push_back(factoring_.fresh(extent));
    return dims;
  }

  void tie_operand(ValueId operand, const Frame& use, const Frame& witness = {}) {
    if (use.empty()) return;
    if (const std::optional<size_t> place = fusion_.place_of(operand)) {
      factoring_.tie(nodes_[*place].result, use, witness);
    } else {
      input_uses_[operand].push_back(use);
    }
  }

  /// Ties an operand that is broadcast against `dims`.
  void tie_broadcast(ValueId operand, Dims dims, const Frame& witness) {
    const Shape& shape = graph_.type(operand).shape;
    dims.erase(dims.begin(), dims.end() - std::ssize(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) dims[axis].clear();
    }
    tie_operand(operand, joined(dims), witness);
  }

  void frame_node(const Node& node, Framed& out) {
    const Op op = *node.op->basic;
    const Shape& shape = graph_.type(node.result()).shape;
    if (is_reduction(op) || is_scan(op) || op == Op::kSegmentSum) return frame_reduction(node, out);
    if (op == Op::kContract) return frame_contraction(node, out);
    if (keeps_order(node)) return frame_in_order(node, out);

    Dims dims = fresh_dims(shape);
    out.result = joined(dims);
    if (is_elementwise(op) || op == Op::kBroadcastTo) {
      for (const ValueId operand : node.operands) tie_broadcast(operand, dims, out.result);
    } else if (op == Op::kTranspose) {
      Dims source(dims.size());
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        source[normalize_axis(node.attrs[attr::kPerm][axis], dims.size())] = dims[axis];
      }
      tie_operand(node.operands[0], joined(source));
    }
  }

  /// Whether the node is indifferent to the shape, so that it need not split any factor.
  bool keeps_order(const Node& node) const {
    if (!is_elementwise(*node.op->basic)) return node.is(Op::kReshape) || node.is(Op::kAssign);
    const Extent count = graph_.type(node.result()).stored_count();
    return std::ranges::all_of(node.operands, [&](ValueId operand) {
      const Extent own = graph_.type(operand).stored_count();
      return own == count || own == 1;
    });
  }

  void frame_in_order(const Node& node, Framed& out) {
    out.result = factoring_.fresh(graph_.type(node.result()).stored_count());
    for (const ValueId operand : node.operands) {
      if (graph_.type(operand).stored_count() != 1) tie_operand(operand, out.result);
    }
    out.result = factoring_.leaves(out.result);
  }

  void frame_reduction(const Node& node, Framed& out) {
    out.is_root = true;
    out.domain = fresh_dims(graph_.type(node.operands[0]).shape);
    tie_operand(node.operands[0], joined(out.domain));
    if (is_scan(*node.op->basic)) out.result = joined(out.domain);
    if (!is_reduction(*node.op->basic)) return;
    const std::vector<bool> reduced = reduced_axes(node.attrs, out.domain.size());
    Dims kept = out.domain;
    for (size_t axis = 0; axis < kept.size(); ++axis) {
      if (reduced[axis]) kept[axis].clear();
    }
    out.result = joined(kept);
  }

  void frame_contraction(const Node& node, Framed& out) {
    Dims dims = fresh_dims(graph_.type(node.result()).shape);
    out.is_root = true;
    out.result = joined(dims);
    out.domain = dims;
    const Frame depth = factoring_.fresh(graph_.type(node.operands[0]).shape.back());
    out.domain.insert(out.domain.end() - 1, depth);
    tie_broadcast(node.operands[0], {out.domain.begin(), out.domain.end() - 1}, out.loops());
    dims.end()[-2] = depth;
    tie_broadcast(node.operands[1], dims, out.loops());
  }

  /// Lets a root's private factors run in step with the anchor's, if there are as many of them.
  void share_loops(const Frame& root, const Frame& anchor) {
    const auto without = [&](const Frame& frame, const Frame& other) {
      Frame rest = factoring_.leaves(frame);
      for (const FactorId factor : factoring_.leaves(other)) std::erase(rest, factor);
      return rest;
    };
    if (const Frame own = without(root, anchor); !own.empty()) factoring_.tie(own, without(anchor, root), anchor);
  }

  int64_t size_of(const Frame& frame) const {
    Extent size = 1;
    for (const FactorId factor : frame) size = size * factoring_.extent(factor);
    return size.estimate();
  }

  std::optional<Placement> on_axes(const Frame& axes) const {
    if (axes.size() > kMaxAxes || Factoring::has_repeats(axes)) return std::nullopt;
    const auto index_of = [&](const Frame& frame) {
      Index index = Index::zero(axes.size());
      Extent stride = 1;
      const Frame leaves = factoring_.leaves(frame);
      for (auto factor = leaves.rbegin(); factor != leaves.rend(); stride = stride * factoring_.extent(*factor++)) {
        index.strides[std::ranges::find(axes, *factor) - axes.begin()] = stride;
      }
      return index;
    };
    const auto is_axis = [&](FactorId factor) { return std::ranges::count(axes, factor) == 1; };

    Placement placement;
    for (const FactorId factor : axes) placement.axes.push_back(factoring_.extent(factor));
    for (const Framed& node : nodes_) {
      std::optional<Placement::Root>& root = placement.roots.emplace_back();
      if (!node.is_root) continue;
      const Frame loops = factoring_.leaves(node.loops());
      if (!std::ranges::all_of(loops, is_axis) || Factoring::has_repeats(loops)) return std::nullopt;
      root = Placement::Root{index_of(node.result), {}};
      for (const Frame& dim : node.domain) root->domain.push_back(index_of(dim));
    }
    return placement;
  }

  const Fusion& fusion_;
  const Graph& graph_;
  Factoring factoring_;
  std::vector<Framed> nodes_;
  std::map<ValueId, std::vector<Frame>> input_uses_;
};

}  // namespace

std::optional<Placement> place(const Fusion& fusion) { return Placer(fusion).place(); }

}  // namespace gkfuse
