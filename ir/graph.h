// The graph: values in SSA form, and nodes in an order in which they can run.
//
// A value never changes. An update in place is a result that shares the memory of the operand that it replaces, and
// the caller finds the last such result in its input. Passes may read a replaced value late; `isolate_buffers` inserts
// the copies that this takes before anything runs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/marks.h"
#include "ir/operator.h"

namespace gkfuse {

using ValueId = uint32_t;
using NodeId = uint32_t;

/// Where the user's program calls an operator. A part that is not known is empty.
struct CallSite {
  /// The part of the model, such as "encoder.3.attention.query".
  std::string scope;
  /// Such as "model.py:42".
  std::string line;

  bool operator==(const CallSite&) const = default;
};

/// Such as "encoder.3.query (model.py:42)".
std::string to_string(const CallSite& site);

/// The user's operator that a node came from.
struct Source {
  std::string op;
  std::string name;
  Marks marks = {};
  /// A kernel has that of its heaviest operator.
  CallSite site = {};

  bool operator==(const Source&) const = default;
};

std::string to_string(const Source& source);

struct Kernel;

struct Node {
  std::shared_ptr<const OpDef> op;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
  Attributes attrs;
  Source source;
  /// Set if `op` is the kernel operator.
  std::shared_ptr<const Kernel> kernel;

  bool is(Op basic) const { return op->basic == basic; }
  ValueId result() const { return results[0]; }
  std::vector<Update> updates() const;

  bool operator==(const Node& other) const;
};

/// A named input or output.
struct Port {
  std::string name;
  ValueId value;

  bool operator==(const Port&) const = default;
};

/// An edge of a fused graph that goes through memory, and why.
struct Cut {
  ValueId value;
  NodeId consumer;
  std::string reason;

  bool operator==(const Cut&) const = default;
};

class Graph {
 public:
  std::string name;
  std::vector<Cut> cuts;

  ValueId add_input(std::string input_name, TensorType type);
  /// Appends `node` with new results. It checks nothing; see Builder and `verify`.
  const Node& add_node(Node node, std::vector<TensorType> result_types);
  void add_output(std::string output_name, ValueId value) { outputs_.push_back({std::move(output_name), value}); }

  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  size_t value_count() const { return values_.size(); }

  const TensorType& type(ValueId value) const { return values_[value].type; }
  std::vector<TensorType> types(const std::vector<ValueId>& values) const;
  /// Empty for an input.
  std::optional<NodeId> producer(ValueId value) const { return values_[value].producer; }
  /// The node that defines `value`, if it is the operator `op`.
  const Node* defined_by(ValueId value, Op op) const;
  /// The number, if `value` is a constant of one element.
  std::optional<Scalar> scalar(ValueId value) const { return values_[value].scalar; }
  /// The value that owns the memory: `value` itself, unless it is an update in place.
  ValueId storage(ValueId value) const { return values_[value].storage; }
  /// Whether `value` is an input, or what updates in place have made of one.
  bool is_in_input(ValueId value) const { return !producer(storage(value)); }

  /// The outputs, then the last version of each input that is updated in place: all that a run leaves behind.
  std::vector<Port> results() const;

  bool has_empty_tensor() const;
  /// In the order in which they first appear.
  std::vector<std::string> symbols() const;
  /// Replaces symbols in every type and attribute. The graph must hold no kernels.
  void substitute(const Bindings& bindings);

  bool operator==(const Graph&) const = default;

 private:
  struct ValueInfo {
    TensorType type;
    std::optional<NodeId> producer;
    ValueId storage;
    std::optional<Scalar> scalar = {};

    bool operator==(const ValueInfo&) const = default;
  };

  std::vector<ValueInfo> values_;
  std::vector<Node> nodes_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

/// One launch. The body's inputs and outputs are the node's operands and results.
struct Kernel {
  std::string name;
  std::string target;
  std::string pattern;
  /// How much less memory traffic it makes than its operators would one by one.
  int64_t saved_bytes = 0;
  Graph body;

  bool operator==(const Kernel&) const = default;
};

}  // namespace gkfuse
