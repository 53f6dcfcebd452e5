#include "schedule/ascend/cost.h"

#include <algorithm>
#include <numeric>

namespace gkfuse::ascend {
namespace {

constexpr double kMatmulStartCycles = 6;

/// A cycle multiplies one fractal by another, or for float32 by a quarter of one.
int64_t depth_per_cycle(DType dtype) { return dtype == DType::kFloat32 ? kFractal / 4 : kFractal; }

Cost copy_cost(const Nest& nest, const Instruction& copy, const Ints& counts) {
  const Tile& tile = nest.tiles[copy.subject()];
  const Form form = tile.is_column_major ? tile.form.transposed() : tile.form;
  const int64_t run = count_along(form.columns, counts);
  const int64_t run_bytes = round_up(run * byte_size(nest.buffers[copy.global.buffer].dtype), kBlockBytes);
  const bool is_dense = copy.global.stride(form.rows) == run;
  const auto bytes =
      static_cast<double>(count_along(form.rows, counts) * std::max(run_bytes, is_dense ? 0 : kLeastBurstBytes));
  const double load_rate = nest.is_cube ? kGlobalToL1Rate : kGlobalToUbRate;
  const double store_rate = nest.is_cube ? kL0CToGlobalRate : kUbToGlobalRate;
  return {kCopyCycles + bytes / (copy.opcode == Opcode::kLoad ? load_rate : store_rate), bytes};
}

struct Totals {
  /// By pipe: for a whole task, and for each step taken once.
  std::array<double, kPipeCount> busy{};
  std::array<double, kPipeCount> once{};
  /// Of all tasks.
  double bytes = 0;
  double bus_cycles = 0;
};

Totals totals_of(const Nest& nest) {
  Ints counts = nest.extents;
  for (const Axis axis : nest.order) counts[axis] = ceil_div(counts[axis], nest.tile_count(axis_bit(axis)));
  const auto tasks = static_cast<double>(nest.task_count());
  Totals totals;
  // By buffer, for loads and for stores.
  std::vector<std::array<double, 2>> moved(nest.buffers.size());
  for (size_t step = 0; step < nest.steps.size(); ++step) {
    const double times = step % 2 == 1 ? static_cast<double>(nest.tile_count(nest.swept)) : 1;
    for (const Instruction& instruction : nest.steps[step]) {
      const Cost cost = cost_of(nest, instruction, counts);
      const auto pipe = static_cast<size_t>(pipe_of(instruction, nest.tiles));
      totals.busy[pipe] += cost.cycles * times;
      totals.once[pipe] += cost.cycles;
      if (is_copy(instruction.opcode))
        moved[instruction.global.buffer][instruction.result ? 0 : 1] += cost.bytes * times * tasks;
    }
  }
  for (size_t buffer = 0; buffer < moved.size(); ++buffer) {
    for (const double bytes : moved[buffer]) {
      const double from_hbm = std::min(bytes, static_cast<double>(nest.buffers[buffer].bytes().value()));
      totals.bytes += bytes;
      totals.bus_cycles += from_hbm / kHbmRate + (bytes - from_hbm) / kL2Rate;
    }
  }
  return totals;
}

}  // namespace

Cost cost_of(const Nest& nest, const Instruction& instruction, const Ints& counts) {
  if (is_copy(instruction.opcode)) return copy_cost(nest, instruction, counts);
  const Tile& tile = nest.tiles[instruction.subject()];
  const Tile& result = nest.tiles[*instruction.result];
  const int64_t rows = count_along(tile.form.rows, counts);
  const int64_t columns = count_along(tile.form.columns, counts);
  if (instruction.opcode == Opcode::kMatmul) {
    const int64_t fractals = ceil_div(count_along(result.form.rows, counts), kFractal) * ceil_div(columns, kFractal);
    return {kMatmulStartCycles + static_cast<double>(fractals * ceil_div(rows, depth_per_cycle(tile.dtype)))};
  }
  if (nest.is_cube)
    return {static_cast<double>(result.bytes()) / (result.role == Role::kLeft ? kL1ToL0ARate : kL1ToL0BRate)};
  const OpcodeFacts& facts = facts_of(instruction.opcode);
  const int64_t repeats =
      rows * ceil_div(columns * std::max(byte_size(tile.dtype), byte_size(result.dtype)), kRepeatBytes);
  return {facts.start + facts.per_repeat * static_cast<double>(repeats) + facts.per_row * static_cast<double>(rows)};
}

double bus_cycles_per_byte(const Nest& nest) {
  const Totals totals = totals_of(nest);
  return totals.bus_cycles / totals.bytes;
}

double estimated_cycles(const Nest& nest) {
  Totals totals = totals_of(nest);
  // The cube unit waits while its only product is stored.
  totals.busy[static_cast<size_t>(Pipe::kCube)] += totals.busy[static_cast<size_t>(Pipe::kFix)];
  const size_t busiest = std::ranges::max_element(totals.busy) - totals.busy.begin();
  const auto rounds = static_cast<double>(ceil_div(nest.task_count(), nest.cores()));
  const double ramps = std::reduce(totals.once.begin(), totals.once.end()) - totals.once[busiest];
  return kLaunchCycles + std::max(totals.busy[busiest] * rounds, totals.bus_cycles) + ramps;
}

double peak_cube_cycles(const Nest& nest) {
  if (!nest.is_cube) return 0;
  const double products = std::reduce(nest.extents.begin(), nest.extents.end(), 1.0, std::multiplies());
  return products / static_cast<double>(kCubeCores * kFractal * kFractal * depth_per_cycle(nest.tiles[0].dtype));
}

}  // namespace gkfuse::ascend
