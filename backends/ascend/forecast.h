// What the pipe model predicts for a whole program. Nothing here is measured.
#pragma once

#include "backends/ascend/program.h"
#include "backends/ascend/timeline.h"

namespace gkfuse::ascend {

struct KernelForecast {
  std::string name;
  /// Its launches, one after the other.
  std::vector<Timeline> launches;
  double cycles = 0;
  /// The longer of moving each of its tensors once through HBM, and of its products at the cube cores' peak.
  double roofline_cycles = 0;
  std::array<double, kPipeCount> busy{};
};

std::vector<KernelForecast> forecast(const NpuProgram& program);

/// All kernels as one, without their launches.
KernelForecast total_of(const std::vector<KernelForecast>& kernels);

Pipe busiest_pipe(const KernelForecast& kernel);

}  // namespace gkfuse::ascend
