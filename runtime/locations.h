// Where the buffers of a fused graph live, for any target.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace gkfuse {

struct Location {
  enum class Kind : uint8_t { kPort, kConstant, kTemporary };

  Kind kind;
  /// Of the port, of the constant's node, or of the temporary.
  size_t index;
};

/// An intermediate between kernels or a kernel's workspace, which is in use from one kernel to another.
struct Temporary {
  size_t first;
  size_t last;
  Extent bytes;
};

class Locations {
 public:
  /// Needs a graph from `optimize`, which must outlive it. Throws Unsupported for an operator that nothing can run.
  explicit Locations(const Graph& fused);

  /// The locations of the next kernel's operands, and then of its results. Each kernel must come by, in order.
  std::vector<Location> next_kernel(const Node& node);
  /// A workspace for the latest kernel.
  Location reserve(Extent bytes);

  const std::vector<Temporary>& temporaries() const { return temporaries_; }

 private:
  Location location_of(ValueId value);

  const Graph& graph_;
  /// By value: the one whose memory it uses, through views and updates in place.
  std::vector<ValueId> owners_;
  std::vector<std::optional<Location>> locations_;
  std::vector<Temporary> temporaries_;
  size_t kernels_ = 0;
};

}  // namespace gkfuse
