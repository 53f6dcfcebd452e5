// Builds graphs, with types inferred and checked on the way.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

class Builder;

/// A value of the graph under construction.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  TensorType type() const;
  DType dtype() const;
  Shape shape() const { return type().shape; }
  size_t rank() const;

  bool operator==(const Value&) const = default;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = 0;
};

class Builder {
 public:
  explicit Builder(std::string name = "") { graph_.name = std::move(name); }
  explicit Builder(Graph begun) : graph_(std::move(begun)) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  /// The source of the nodes that follow. Without one, a node is its own source.
  void set_source(Source source) { source_ = std::move(source); }
  const Source& source() const { return source_; }

  Value input(std::string name, TensorType type) { return {*this, graph_.add_input(std::move(name), std::move(type))}; }
  void output(std::string name, Value value) { graph_.add_output(std::move(name), value.id()); }

  Value constant(Tensor tensor) { return emit(Op::kConstant, {}, {attr::kValue(std::move(tensor))}); }
  Value constant(DType dtype, Real number) { return constant(Tensor(Scalar::of(dtype, number))); }

  Value emit(Op op, const Values& operands, const Attributes& attrs = {});
  /// Throws BadInput for wrong operands, and Unsupported if the operator is opaque or its formula declines.
  Values emit(const OpDef& op, const Values& operands, const Attributes& attrs = {});
  /// For results whose types are known already.
  Values emit_typed(const OpDef& op, const Values& operands, Attributes attrs, std::vector<TensorType> types);
  /// Repeats a node of `from` on other operands of the same types.
  Values copy(const Graph& from, const Node& node, const Values& operands);

  void add_cut(Cut cut) { graph_.cuts.push_back(std::move(cut)); }

  const Graph& graph() const { return graph_; }
  void substitute(const Bindings& bindings) { graph_.substitute(bindings); }
  Graph finish() { return std::move(graph_); }

 private:
  Values add(Node node, const Values& operands, std::vector<TensorType> types);

  Graph graph_;
  Source source_;
};

std::vector<TensorType> types_of(const Values& values);

/// The types of an operator's results; `attrs` must be complete. Throws as `Builder::emit` does.
std::vector<TensorType> infer_types(const OpDef& op, const std::vector<TensorType>& operands, const Attributes& attrs);

/// Gives a number to each -1 in the `shape` of a Reshape or a BroadcastTo, as MindSpore does.
Attributes with_open_extents(const OpDef& op, const std::vector<TensorType>& operands, Attributes attrs);

/// The results of a composite's formula on row-major operands, before they are rounded to the node's types.
Values apply_formula(const OpDef& op, Values operands, const Attributes& attrs);

/// The type to which a composite rounds a result that its formula gives as `computed`.
DType rounded_type(const OpDef& op, const std::vector<TensorType>& operands, DType computed);

/// Gives the results that replace a node's, from its operands in the new graph.
using RewriteRule = std::function<Values(Builder& builder, const Node& node, const Values& operands)>;

/// A graph with the same ports, in which `rule` has replaced each node.
Graph rewrite(const Graph& graph, const RewriteRule& rule);

/// A graph in which each kernel's body stands in its place.
Graph inline_kernels(const Graph& graph);

}  // namespace gkfuse
