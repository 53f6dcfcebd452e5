// The NPU, as the pipeline and clustering see it.
#pragma once

#include "fusion/target.h"

namespace gkfuse::ascend {

class AscendTarget : public Target {
 public:
  std::string_view name() const override { return "ascend"; }
  /// A core's instruction cache has 32 KiB.
  size_t max_kernel_ops() const override { return 64; }
  bool shares_launches() const override { return false; }
  bool keeps_blocks() const override { return true; }
  std::optional<Graph> legalize(const Graph& basic) const override;
  void admit(const Graph& basic) const override;
  std::variant<Estimate, Reason> estimate(const LoopSpace& space) const override;
};

}  // namespace gkfuse::ascend
