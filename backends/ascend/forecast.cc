#include "backends/ascend/forecast.h"

#include <algorithm>
#include <map>

#include "schedule/ascend/cost.h"

namespace gkfuse::ascend {
namespace {

/// Calls `visit` for each nest, with the sizes of the whole launch. A relay's rows count as one long block.
void for_each_nest(const Code& code, const auto& visit) {
  for (const Launch& launch : code.launches) {
    const Bindings all_rows = {{kRowCount, launch.relay ? launch.relay->runs * launch.relay->rows_in_run : 0}};
    for (const Routine& routine : launch.routines) visit(routine.nest, Sizing(routine.nest, all_rows, 1), launch);
  }
}

/// A tensor that is updated in place counts twice, and one that is read in part counts for that part.
double needed_bytes(const Code& code) {
  std::map<std::pair<BufferId, Opcode>, int64_t> elements;
  for_each_nest(code, [&](const Nest& nest, const Sizing& sizing, const Launch& launch) {
    nest.for_each_instruction([&](const Instruction& instruction) {
      if (!is_copy(instruction.opcode)) return;
      const GlobalIndex& global = instruction.global;
      AxisSet axes = global.index.axes();
      for (const Index::Lookup& lookup : global.index.lookups) axes |= nest.terms[lookup.term].axes;
      int64_t count = launch.relay ? launch.relay->runs.value() : 1;
      for (const Axis axis : nest.order) count *= has_axis(axes, axis) ? sizing.extents[axis] : 1;
      elements[{global.buffer, instruction.opcode}] += count;
    });
  });
  int64_t bytes = 0;
  for (const auto& [access, count] : elements) {
    const Buffer& buffer = code.buffers[access.first];
    if (buffer.value) bytes += std::min(count, buffer.size.value()) * byte_size(buffer.dtype);
  }
  return static_cast<double>(bytes);
}

double product_cycles(const Code& code) {
  double cycles = 0;
  for_each_nest(code, [&](const Nest& nest, const Sizing& sizing, const Launch& /*launch*/) {
    cycles += peak_cube_cycles(nest, sizing);
  });
  return cycles;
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
    kernel.roofline_cycles = std::max(needed_bytes(call.code) / kHbmRate, product_cycles(call.code));
    for (const Launch& launch : call.code.launches) add(kernel, kernel.launches.emplace_back(timeline_of(launch)));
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
