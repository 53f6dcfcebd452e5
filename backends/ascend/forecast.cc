#include "backends/ascend/forecast.h"

#include <algorithm>
#include <map>

#include "schedule/ascend/cost.h"

namespace gkfuse::ascend {
namespace {

/// A tensor that is updated in place counts twice, and one that is read in part counts for that part.
double needed_bytes(const Code& code) {
  std::map<std::pair<BufferId, Opcode>, int64_t> elements;
  for (const Launch& launch : code.launches) {
    for (const Step& step : launch.nest.steps) {
      for (const Instruction& instruction : step) {
        if (!is_copy(instruction.opcode)) continue;
        int64_t count = 1;
        for (const Axis axis : launch.nest.order)
          count *= instruction.global.stride(axis) != 0 ? launch.nest.extents[axis] : 1;
        elements[{instruction.global.buffer, instruction.opcode}] += count;
      }
    }
  }
  int64_t bytes = 0;
  for (const auto& [access, count] : elements) {
    const Buffer& buffer = code.buffers[access.first];
    if (buffer.value) bytes += std::min(count, buffer.size.value()) * byte_size(buffer.dtype);
  }
  return static_cast<double>(bytes);
}

template <typename Part>
void add(KernelForecast& whole, const Part& part) {
  whole.cycles += part.cycles;
  std::ranges::transform(whole.busy, part.busy, whole.busy.begin(), std::plus());
}

}  // namespace

std::vector<KernelForecast> forecast(const NpuProgram& program) {
  std::vector<KernelForecast> kernels;
  for (const NpuProgram::Call& call : program.calls()) {
    KernelForecast& kernel = kernels.emplace_back(KernelForecast{call.kernel->name, {}});
    kernel.roofline_cycles = needed_bytes(call.code) / kHbmRate;
    for (const Launch& launch : call.code.launches) {
      add(kernel, kernel.launches.emplace_back(timeline_of(launch)));
      kernel.roofline_cycles = std::max(kernel.roofline_cycles, peak_cube_cycles(launch.nest));
    }
  }
  return kernels;
}

KernelForecast total_of(const std::vector<KernelForecast>& kernels) {
  KernelForecast total{"total", {}};
  for (const KernelForecast& kernel : kernels) {
    add(total, kernel);
    total.roofline_cycles += kernel.roofline_cycles;
  }
  return total;
}

Pipe busiest_pipe(const KernelForecast& kernel) {
  return static_cast<Pipe>(std::ranges::max_element(kernel.busy) - kernel.busy.begin());
}

}  // namespace gkfuse::ascend
