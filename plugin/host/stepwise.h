// Runs a region's operators one by one, as its host would. It is slow, and serves where an input that is updated shares
// memory with another: fused kernels take their buffers to be apart.
#pragma once

#include <span>

#include "backends/cpu/run.h"
#include "plugin/host/host_tensor.h"
#include "plugin/host/variants.h"

namespace gkfuse {

class Stepwise {
 public:
  /// `source` has static shapes.
  Stepwise(Graph source, const Variants::Compile& compile);

  /// `ports` holds the inputs, then the outputs. Each operator reads an input as it is by then.
  void run(std::span<const HostTensor> ports, const Environment& environment) const;

 private:
  Graph source_;
  /// By node, and null for a constant. Its ports are named after the places of the node's operands and results.
  std::vector<std::shared_ptr<const CpuProgram>> steps_;
};

}  // namespace gkfuse
