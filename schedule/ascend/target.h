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
  bool multiplies_halves() const override { return true; }
  /// Integers may need the scalar unit, which cannot wait for the vector unit.
  bool chains_freely(DType dtype) const override { return !is_integer(dtype); }
  std::optional<Graph> legalize(const Graph& basic) const override;
  void admit(const Graph& basic) const override;
  std::variant<Estimate, Reason> estimate(const LoopSpace& space) const override;
  std::variant<Estimate, Reason> estimate_stages(const std::vector<Stages>& ways) const override;
};

}  // namespace gkfuse::ascend
