// The one interface through which fusion knows a back end.
#pragma once

#include <string_view>
#include <variant>

#include "fusion/kernel/stages.h"

namespace gkfuse {

struct Estimate {
  /// The name of the pattern that the kernel would be scheduled as. It has static storage.
  std::string_view pattern;
  /// The predicted time of one launch.
  double nanoseconds = 0;
};

/// What clustering asks of a back end.
class Target {
 public:
  virtual ~Target() = default;

  virtual std::string_view name() const = 0;
  virtual size_t max_kernel_ops() const = 0;
  /// Whether small kernels that do not depend on each other can have one launch.
  virtual bool shares_launches() const { return true; }
  /// Whether a conversion between layouts costs more than an index, so that operators should work on blocks.
  virtual bool keeps_blocks() const { return false; }
  /// Whether it multiplies half precision faster, so that fast math should keep the roundings around a product.
  virtual bool multiplies_halves() const { return false; }
  /// Whether elementwise operators on this type and on tensors of one size always make one kernel, and gain by it.
  virtual bool chains_freely(DType /*dtype*/) const { return true; }
  /// Whether it runs the operator by itself, and generates no code for it.
  virtual bool has_library_kernel(const Node& node) const { return node.op->kind == OpKind::kLibrary; }

  /// Says in other operators what it has no instructions for. Empty if there is nothing to say.
  virtual std::optional<Graph> legalize(const Graph& /*basic*/) const { return std::nullopt; }
  /// Throws Unsupported, naming the operator, if there is one that it cannot run.
  virtual void admit(const Graph& /*basic*/) const {}
  /// The cost of the loop space as one kernel, or why it cannot be one. Of what it has admitted, it never refuses a
  /// single operator, nor a chain that it `chains_freely`.
  virtual std::variant<Estimate, Reason> estimate(const LoopSpace& space) const = 0;

  /// The same for a kernel of several stages, in the best of the ways in which those can share their rows.
  virtual std::variant<Estimate, Reason> estimate_stages(const std::vector<Stages>& /*ways*/) const {
    return Reason::kMatmulStandsAlone;
  }
};

}  // namespace gkfuse
