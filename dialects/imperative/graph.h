// A program as a host has it: statements in the order in which they run, on variables that name memory.
//
// An operand means what its memory holds when the statement runs. A variable either owns its memory or lies in that of
// another, as a view or as the result of an operator that worked in place. `functionalize` turns this into the
// immutable values of a Graph.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "dialects/imperative/body.h"

namespace gkfuse {

/// Stands for a value that is no tensor.
inline TensorType token_type() { return {DType::kBool, {0}}; }

enum class Sharing : uint8_t {
  kOwner,
  /// Another name for its base.
  kAlias,
  /// What its statement makes of its base, whenever it is read.
  kView,
};

struct Variable {
  /// As the host stated it, before any tie.
  Shape declared;
  Sharing sharing = Sharing::kOwner;
  ValueId base = 0;
  /// What an input will most likely hold.
  std::optional<Tensor> expected = {};
};

struct Statement {
  Source source;
  std::vector<ValueId> operands;
  /// Empty if only the host knows what it does.
  Emit emit = {};
  /// Why the host runs it itself, if it does.
  std::string reason = {};
  /// Results of other statements that the host's node takes, and `emit` does not.
  std::vector<ValueId> unread = {};
  std::vector<ValueId> written = {};
  /// It computes on shapes, and its users have what it gives in their settings. `emit` may give that as scalars.
  bool is_folded = false;
  /// It only changes a shape, which costs a host nothing.
  bool only_reshapes = false;
  /// The host does not know its result's rank, which may differ from call to call. So no region takes or gives that.
  bool has_open_rank = false;
  bool has_composites = false;
};

using Order = std::pair<NodeId, NodeId>;

/// Its methods throw BadInput for an id that the graph lacks.
class ImperativeGraph {
 public:
  /// Types are inferred for `device`.
  explicit ImperativeGraph(std::string name, Device device = Device::kCpu);

  /// With a new symbol for each -1.
  TensorType type_for(DType dtype, const Ints& shape);
  ValueId add_input(std::string name, const TensorType& type);
  ValueId add_constant(Tensor tensor, Source source = {});
  /// Infers the results, the first of which must fit `declared`. Throws a Refusal, and then leaves all as it was.
  NodeId add(Statement statement, std::span<const TensorType> declared = {});
  /// For a statement whose results are taken on trust.
  NodeId add_declared(Statement statement, std::vector<TensorType> results);
  /// The beginning of a copy. `mapped` gets the inputs.
  ImperativeGraph with_inputs_only(std::map<ValueId, ValueId>& mapped) const;
  /// Repeats a statement or a constant of `from`. `mapped` has the variables that it needs, and gets its results.
  void copy(const ImperativeGraph& from, NodeId id, std::map<ValueId, ValueId>& mapped);
  void add_order(NodeId before, NodeId after);
  /// An output is read where it is added. Without a name, it gets a number.
  void add_output(ValueId value, std::string name = "");

  /// Names the dynamic extents of an input, or of a result that is taken on trust, before anything uses it.
  void declare_shape(ValueId value, const Shape& shape);
  void declare_sharing(ValueId result, Sharing sharing, ValueId base);
  void declare_write(NodeId id, ValueId value);
  /// For a reshape for which the host makes a copy after all.
  void declare_copying(NodeId id) { statements_[id].only_reshapes = false; }
  void declare_expected(ValueId input, Tensor content);
  /// Takes a dynamic extent to be equal to another. Unlike a name, a tie may turn out to be false in a call.
  void tie(const Tie& tie);
  /// Gives the reason to each statement that gkfuse could have taken.
  void leave_all_to_host(const std::string& reason);

  bool has_open_rank(ValueId value) const {
    const std::optional<NodeId> producer = skeleton().producer(value);
    return producer && statement(*producer).has_open_rank;
  }

  /// The types, the constants, and who names whom. Each statement is an opaque node there.
  const Graph& skeleton() const { return builder_->graph(); }
  Value value(ValueId id) const;
  const Variable& variable(ValueId id) const { return variables_[value(id).id()]; }
  /// A constant's has only a source.
  const Statement& statement(NodeId id) const { return statements_[id]; }
  const std::vector<Order>& orders() const { return orders_; }
  /// By output: how many nodes come before it.
  const std::vector<NodeId>& output_places() const { return output_places_; }

  /// A number, or else a reference to the extent.
  Extent extent_of(ValueId value, size_t axis) const;
  /// With a reference in the place of each name.
  Extent referring(const Extent& extent) const { return extent.substitute(names_); }
  /// With -1 for a dynamic extent.
  Ints declared_shape(ValueId value) const;
  ValueId without_aliases(ValueId value) const;
  ValueId owner(ValueId value) const;
  /// Whether any of a statement's results is an output.
  bool is_returned(NodeId id) const;
  /// Whether an output is an input's memory, because it names one that has been written to.
  bool is_left_in_input(size_t output) const;

 private:
  NodeId append(Statement statement, std::vector<TensorType> results);

  /// Values point at it, so it must not move.
  std::unique_ptr<Builder> builder_;
  Device device_;
  std::vector<Variable> variables_;
  std::vector<Statement> statements_;
  std::vector<Order> orders_;
  std::vector<NodeId> output_places_;
  std::unordered_set<std::string> input_names_;
  /// By owner.
  std::map<ValueId, NodeId> first_writes_;
  std::vector<Tie> ties_;
  Bindings names_;
  int symbols_ = 0;
};

}  // namespace gkfuse
