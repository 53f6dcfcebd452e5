#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "fusion/target.h"

namespace gkfuse {

/// Which nodes of a graph become which kernel.
struct Partition {
  struct Part {
    Region region;
    /// Empty for a lone node that is no kernel: a constant, a view, an empty tensor or an operator that we cannot run.
    std::string_view pattern;
  };

  /// In an order in which they can run.
  std::vector<Part> parts;
  /// Why a producer's part and a consumer's are apart, by their places in `parts`.
  std::map<std::pair<size_t, size_t>, Reason> reasons;
};

/// Merges operators for as long as the target predicts a gain. Needs a simplified graph with isolated buffers.
Partition cluster(const Graph& graph, const Target& target);

/// A kernel for each operator, to compare with.
Partition one_kernel_each(const Graph& graph, const Target& target);

}  // namespace gkfuse
