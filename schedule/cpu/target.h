// The CPU, as the pipeline and clustering see it.
#pragma once

#include "fusion/target.h"
#include "schedule/cpu/nests.h"

namespace gkfuse {

class CpuTarget : public Target {
 public:
  explicit CpuTarget(const Machine& machine) : machine_(machine) {}

  std::string_view name() const override { return "cpu"; }
  /// Compile time grows faster than a kernel, and so does the number of streams that it reads at once.
  size_t max_kernel_ops() const override { return 256; }
  bool has_library_kernel(const Node& node) const override;
  std::variant<Estimate, Reason> estimate(const LoopSpace& space) const override;
  std::variant<Estimate, Reason> estimate_stages(const std::vector<Stages>& ways) const override;

 private:
  Machine machine_;
};

}  // namespace gkfuse
