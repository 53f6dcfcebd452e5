#include "ir/extent_ties.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

using Types = std::vector<TensorType>;

/// The search is exponential, so it gives up after this many tries and lines the operands up as broadcasting does.
constexpr int kMaxTries = 2000;
/// So it does if an operator needs more ties than this.
constexpr int kMaxSearchedTies = 3;

bool takes(const OpDef& op, const Types& operands, const Attributes& attrs) {
  try {
    infer_types(op, operands, attrs);
  } catch (const BadInput&) {
    return false;
  } catch (const Unsupported&) {
    return true;
  }
  return true;
}

/// The ties between extents of different operands that lie `offset` axes apart, counted from the end.
std::vector<Tie> candidates(const Types& operands, ptrdiff_t offset) {
  std::vector<Tie> found;
  for (const TensorType& a : operands) {
    for (const TensorType& b : operands) {
      for (ptrdiff_t axis = 0; axis < std::ssize(a.shape) && &a != &b; ++axis) {
        const ptrdiff_t other = axis + offset + std::ssize(b.shape) - std::ssize(a.shape);
        if (other < 0 || other >= std::ssize(b.shape) || b.shape[other] == 1) continue;
        if (std::optional<Tie> tie = tie_of(a.shape[axis], b.shape[other])) found.push_back(*std::move(tie));
      }
    }
  }
  return found;
}

class Search {
 public:
  Search(const OpDef& op, const Attributes& attrs) : op_(op), attrs_(attrs) {}

  bool find(const Types& operands, int count, std::vector<Tie>& ties) {
    if (count == 0) return tries_++ < kMaxTries && takes(op_, operands, attrs_);
    ptrdiff_t rank = 0;
    for (const TensorType& type : operands) rank = std::max(rank, std::ssize(type.shape));
    for (ptrdiff_t offset = 0; offset < rank; offset = offset < 0 ? -offset : -offset - 1) {
      for (const Tie& tie : candidates(operands, offset)) {
        if (tries_ >= kMaxTries) return false;
        ties.push_back(tie);
        if (find(tied(operands, {tie}), count - 1, ties)) return true;
        ties.pop_back();
      }
    }
    return false;
  }

 private:
  const OpDef& op_;
  const Attributes& attrs_;
  int tries_ = 0;
};

}  // namespace

std::optional<Tie> tie_of(const Extent& extent, const Extent& other) {
  std::vector<std::string> symbols;
  extent.collect_symbols(symbols);
  for (const std::string& symbol : symbols) {
    // extent - other = slope * symbol + rest
    const Extent rest = (extent - other).substitute({{symbol, 0}});
    const std::optional<Extent> slope = (extent - other - rest).divided_by(Extent::symbol(symbol));
    if (!slope || !slope->is_static() || *slope == 0) continue;
    const std::optional<Extent> solution = rest.divided_by(*slope * -1);
    if (solution && !solution->is_negative_number()) return Tie(symbol, *solution);
  }
  return std::nullopt;
}

Types tied(Types types, const std::vector<Tie>& ties) {
  for (const Tie& tie : ties) {
    for (TensorType& type : types) type.shape = substitute(std::move(type.shape), {tie});
  }
  return types;
}

std::vector<Tie> ties_needed(const OpDef& op, std::vector<TensorType> operands, const Attributes& attrs) {
  std::vector<Tie> ties;
  Search search(op, attrs);
  const bool only_broadcasts = op.basic && is_elementwise(*op.basic);
  for (int count = 0; count <= kMaxSearchedTies && !only_broadcasts; ++count) {
    if (search.find(operands, count, ties)) return ties;
  }
  for (std::vector<Tie> open; !(open = candidates(operands, 0)).empty();) {
    operands = tied(std::move(operands), {ties.emplace_back(open[0])});
  }
  return takes(op, operands, attrs) ? ties : std::vector<Tie>{};
}

Graph with_input_shapes(const Graph& graph, const std::vector<Ints>& shapes) {
  Builder builder(graph.name);
  Values mapped(graph.value_count());
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Port& input = graph.inputs()[i];
    TensorType type{graph.type(input.value).dtype, {}};
    for (const int64_t extent : shapes[i]) {
      type.shape.push_back(extent == -1 ? Extent::symbol(fmt::format("${}.{}", i, type.shape.size())) : extent);
    }
    mapped[input.value] = builder.input(input.name, type);
  }
  for (const Node& node : graph.nodes()) {
    Values operands;
    for (const ValueId operand : node.operands) operands.push_back(mapped[operand]);
    for (const Tie& tie : ties_needed(*node.op, types_of(operands), node.attrs)) builder.substitute({tie});
    Types types =
        in_context(to_string(node.source), [&] { return infer_types(*node.op, types_of(operands), node.attrs); });
    for (size_t i = 0; i < types.size(); ++i) types[i].dtype = graph.type(node.results[i]).dtype;
    builder.set_source(node.source);
    const Values results = builder.emit_typed(*node.op, operands, node.attrs, std::move(types));
    for (size_t i = 0; i < results.size(); ++i) mapped[node.results[i]] = results[i];
  }
  for (const Port& output : graph.outputs()) builder.output(output.name, mapped[output.value]);
  return builder.finish();
}

}  // namespace gkfuse
