// One of a host's operators in gkfuse's terms, for operands of any shape.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "ir/extent_ties.h"

namespace gkfuse {

/// A host's operator may mean one thing on the CPU and another on the NPU.
enum class Device : uint8_t { kCpu, kAscend };

/// Emits an operator on the contents of its operands. It writes to one by an update in place. Throws a Refusal.
using Emit = std::function<Values(Builder& builder, const Values& operands, Device device)>;

/// What an Emit made of certain operands, in a graph of its own. The graph's outputs are the results.
struct Body {
  Graph graph;
  /// The inputs and the constants that stand for the operands.
  std::vector<ValueId> operands;
  /// What it needs of the operands' extents, to be applied in order.
  std::vector<Tie> ties;

  /// The operand whose new content `value` is, if it is one.
  std::optional<size_t> updated_by(ValueId value) const;
};

/// Leaves the operands' graph as it is. Throws a Refusal.
Body infer_body(const Emit& emit, const Values& operands, Device device);

/// A symbol for the extent that `value` has along `axis`, whatever that is later tied to.
Extent reference_to(ValueId value, size_t axis);

/// The tensors whose extents an operator's settings refer to. They become further operands, so the settings follow
/// wherever the operator's shapes are inferred anew.
class ShapeOperands {
 public:
  /// Adds to `operands` those that `extent` refers to.
  void note(const Extent& extent, std::vector<ValueId>& operands);
  Bindings bind(const Values& operands) const;

 private:
  struct Reference {
    std::string symbol;
    size_t operand;
    size_t axis;
  };

  std::vector<Reference> references_;
};

/// The value and the axis, if `symbol` is from `reference_to`.
std::optional<std::pair<ValueId, size_t>> referent_of(const std::string& symbol);

}  // namespace gkfuse
