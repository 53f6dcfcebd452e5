// From storage, views and writes to immutable values.
#pragma once

#include <vector>

#include "dialects/imperative/graph.h"

namespace gkfuse {

struct Assumptions {
  Device device = Device::kCpu;
  /// A shape for each input, in which -1 leaves the extent as it was declared. Empty leaves them all.
  std::vector<Ints> shapes = {};
  /// Reads an input's expected content in its place.
  bool trusts_expectations = true;
};

struct Functional {
  Graph graph;
  /// By variable.
  std::vector<Shape> shapes;
};

/// A graph with the same ports. A write becomes a pure value, and an Assign if the memory is an input's. An output is
/// an input's last version if and only if `is_left_in_input` says so. What only the host can run becomes an opaque
/// node, with operands that keep its order. Throws a Refusal if the operators cannot take the shapes.
Functional functionalize(const ImperativeGraph& graph, const Assumptions& assumptions = {});

}  // namespace gkfuse
