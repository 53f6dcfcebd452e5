// A host's whole graph: the operators that gkfuse can take, the rest as opaque nodes, and the order of their effects.
//
// A host names memory, not values: an operand means what its memory holds when the node runs. The graph turns that
// into SSA form by giving each node the latest version of an input that is updated in place.
//
// Each unknown extent comes as a symbol of its own, and the graph ties together those that an operator needs to be
// equal. That is a guess, since one of them may be a 1 that broadcasts, so it keeps what the host declared too.
#pragma once

#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/extent_ties.h"
#include "plugin/host/options.h"

namespace gkfuse {

/// What the host knows of one of its nodes.
struct HostNode {
  Source source;
  std::vector<ValueId> operands;
  std::vector<TensorType> results;
};

/// Stands for a value that is no tensor. Being empty, it keeps its users out of kernels.
inline TensorType token_type() { return {DType::kBool, {0}}; }

/// Its methods throw BadInput for an id that the graph lacks.
class HostGraph {
 public:
  HostGraph(std::string name, HostOptions options) : builder_(std::move(name)), options_(std::move(options)) {}
  /// The same graph, in which the nodes of `reasons` are those that gkfuse leaves alone.
  HostGraph(const HostGraph& other, std::map<NodeId, std::string> reasons);

  ValueId add_input(std::string name, const TensorType& type);
  ValueId add_constant(Tensor tensor) { return builder_.constant(std::move(tensor)).id(); }
  /// If gkfuse cannot take the node as `op` with the declared results, it becomes opaque, with the reason.
  NodeId add_operator(const HostNode& node, const OpDef& op, const Attributes& attrs);
  /// For an operator that the host runs itself. Only an export for another target takes it.
  NodeId add_kept(const HostNode& node, const OpDef& op, const Attributes& attrs, std::string reason);
  /// Infers the results, and throws if gkfuse cannot take the node.
  NodeId apply(const HostNode& node, const OpDef& op, const Attributes& attrs);
  NodeId add_opaque(const HostNode& node, std::string reason);
  void add_order(NodeId before, NodeId after);
  /// Without a name, it gets a number.
  void add_output(ValueId value, std::string name = "");

  const Graph& graph() const { return builder_.graph(); }
  const HostOptions& options() const { return options_; }
  const std::vector<std::pair<NodeId, NodeId>>& orders() const { return orders_; }
  bool is_taken(NodeId id) const { return !reasons_.contains(id) && !graph().nodes()[id].is(Op::kConstant); }
  /// With -1 for an unknown extent.
  Ints declared_shape(ValueId value) const;
  /// For each node that stays with the host, why it does.
  const std::map<NodeId, std::string>& reasons() const { return reasons_; }

 private:
  Values latest(const std::vector<ValueId>& values);
  std::vector<TensorType> result_types(const HostNode& node, const OpDef& op, const Values& operands,
                                       const Attributes& attrs, const std::vector<Tie>& ties) const;
  NodeId emit(const HostNode& node, const OpDef& op, const Attributes& attrs, std::vector<TensorType> types,
              const std::vector<Tie>& ties);
  void declare(Value value, const TensorType& type);

  Builder builder_;
  HostOptions options_;
  std::unordered_set<std::string> input_names_;
  /// By the input that was updated.
  std::map<ValueId, ValueId> latest_;
  /// By value, for those with an unknown extent.
  std::map<ValueId, Ints> declared_shapes_;
  std::vector<std::pair<NodeId, NodeId>> orders_;
  std::map<NodeId, std::string> reasons_;
};

}  // namespace gkfuse
