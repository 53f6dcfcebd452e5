#include "schedule/ascend/cost.h"

#include <algorithm>
#include <numeric>

#include "schedule/ascend/scalar_terms.h"

namespace gkfuse::ascend {
namespace {

constexpr double kMatmulStartCycles = 6;
/// PTO reduces a row of int32 one block at a time, with a barrier after each.
constexpr double kIntegerBlockCycles = 20;

/// A cycle multiplies one fractal by another, or for float32 by a quarter of one.
int64_t depth_per_cycle(DType dtype) { return dtype == DType::kFloat32 ? kFractal / 4 : kFractal; }

Cost copy_cost(const Nest& nest, const Sizing& sizing, const Instruction& copy, const Ints& counts) {
  const Tile& tile = nest.tiles[copy.subject()];
  const Form form = tile.is_column_major ? tile.form.transposed() : tile.form;
  const auto pieces = [&](Axis axis) { return ceil_div(count_along(axis, counts), copy.global.period(axis)); };
  const int64_t run = ceil_div(count_along(form.columns, counts), pieces(form.columns));
  const int64_t run_bytes = round_up(run * byte_size(nest.buffers[copy.global.buffer].dtype), kBlockBytes);
  const bool is_dense = sizing.number(copy.global.stride(form.rows)) == run;
  const auto bytes = static_cast<double>(count_along(form.rows, counts) * pieces(form.columns) *
                                         std::max(run_bytes, is_dense ? 0 : kLeastBurstBytes));
  const double start = kCopyCycles * static_cast<double>(pieces(form.rows) * pieces(form.columns));
  const double load_rate = nest.is_cube ? kGlobalToL1Rate : kGlobalToUbRate;
  const double store_rate = nest.is_cube ? kL0CToGlobalRate : kUbToGlobalRate;
  Cost cost{start + bytes / (copy.opcode == Opcode::kLoad ? load_rate : store_rate), bytes};
  for (const Index::Lookup& lookup : copy.global.index.lookups)
    cost.scalar_cycles += scalar_cycles(nest.terms, lookup.term, sizing.extents);
  return cost;
}

/// Calls `visit` for each instruction, with its cost on an average tile and how often a task runs it.
void for_each_cost(const Nest& nest, const Sizing& sizing, const auto& visit) {
  Ints counts = sizing.extents;
  for (const Axis axis : nest.order)
    counts[axis] = ceil_div(counts[axis], std::max<int64_t>(sizing.tile_count(axis_bit(axis)), 1));
  const auto add = [&](const Step& step, int64_t times) {
    for (const Instruction& instruction : step)
      visit(instruction, cost_of(nest, sizing, instruction, counts), static_cast<double>(times));
  };
  const int64_t sweep = sizing.tile_count(nest.swept);
  for (size_t step = 0; step < nest.steps.size(); ++step) add(nest.steps[step], step % 2 == 1 ? sweep : 1);
  if (!nest.is_cube) return;
  const int64_t parts = ceil_div(counts[nest.depth()], nest.depth_in_l0());
  counts[nest.depth()] = ceil_div(counts[nest.depth()], parts);
  add(nest.multiplying, sweep * parts);
}

}  // namespace

Cost cost_of(const Nest& nest, const Sizing& sizing, const Instruction& instruction, const Ints& counts) {
  const Opcode opcode = instruction.opcode;
  if (is_copy(opcode)) return copy_cost(nest, sizing, instruction, counts);
  const Tile& tile = nest.tiles[instruction.subject()];
  const Tile& result = nest.tiles[*instruction.result];
  const int64_t rows = count_along(tile.form.rows, counts);
  const int64_t columns = tile.columns(counts);
  if (opcode == Opcode::kEvaluate)
    return {static_cast<double>(rows * columns) * scalar_cycles(nest.terms, instruction.term, sizing.extents)};
  if (opcode == Opcode::kMatmul) {
    const int64_t fractals = ceil_div(count_along(result.form.rows, counts), kFractal) * ceil_div(columns, kFractal);
    return {kMatmulStartCycles + static_cast<double>(fractals * ceil_div(rows, depth_per_cycle(tile.dtype)))};
  }
  if (nest.is_cube) {
    const int64_t bytes = round_up(rows, kFractal) * round_up(columns, kFractal) * byte_size(tile.dtype);
    if (opcode == Opcode::kFill) return {kCopyCycles + static_cast<double>(bytes) / kL1ToL0BRate};
    return {static_cast<double>(bytes) / (result.role == Role::kLeft ? kL1ToL0ARate : kL1ToL0BRate)};
  }
  const OpcodeFacts& facts = facts_of(opcode);
  const int64_t row_bytes = columns * std::max(byte_size(tile.dtype), byte_size(result.dtype));
  const bool goes_by_blocks = reduces_rows(opcode) && tile.dtype == DType::kInt32;
  const double each_row = goes_by_blocks ? kIntegerBlockCycles * static_cast<double>(ceil_div(row_bytes, kBlockBytes))
                                         : facts.per_repeat * static_cast<double>(ceil_div(row_bytes, kRepeatBytes));
  const double cycles = facts.start + (each_row + facts.per_row) * static_cast<double>(rows);
  // In these the scalar unit reads each row's number.
  return {.cycles = cycles, .scalar_cycles = goes_by_blocks || opcode == Opcode::kRowExpand ? cycles : 0};
}

void Traffic::add(const Nest& nest, const Sizing& sizing, double times) {
  moved_.resize(std::max(moved_.size(), nest.buffers.size()));
  int64_t slot_bytes = 0;
  for (const Buffer& buffer : nest.buffers) slot_bytes += buffer.is_local ? sizing.number(buffer.bytes()) : 0;
  const double spilled = 1 - static_cast<double>(kL2Bytes) / static_cast<double>(std::max(slot_bytes, kL2Bytes));
  for_each_cost(nest, sizing, [&](const Instruction& instruction, const Cost& cost, double in_task) {
    if (!is_copy(instruction.opcode)) return;
    const Buffer& buffer = nest.buffers[instruction.global.buffer];
    Moved& moved = moved_[instruction.global.buffer][instruction.result ? 0 : 1];
    moved.bytes += cost.bytes * in_task * static_cast<double>(sizing.tasks) * times;
    const int64_t touched = sizing.points(instruction.global.index.axes()) * byte_size(buffer.dtype);
    moved.buffer_bytes = buffer.is_local ? spilled * static_cast<double>(touched) * times
                                         : static_cast<double>(sizing.number(buffer.bytes()));
  });
}

double Traffic::bytes() const {
  double bytes = 0;
  for (const auto& [loaded, stored] : moved_) bytes += loaded.bytes + stored.bytes;
  return bytes;
}

double Traffic::cycles() const {
  double from_hbm = 0;
  for (const std::array<Moved, 2>& both : moved_) {
    for (const Moved& moved : both) from_hbm += std::min(moved.bytes, moved.buffer_bytes);
  }
  return from_hbm / kHbmRate + (bytes() - from_hbm) / kL2Rate;
}

double estimated_cycles(const Nest& nest, const Sizing& sizing) {
  // By pipe: for a whole task, and for each step taken once.
  std::array<double, kPipeCount> busy{};
  std::array<double, kPipeCount> once{};
  bool stalls = false;
  for_each_cost(nest, sizing, [&](const Instruction& instruction, const Cost& cost, double times) {
    const auto pipe = static_cast<size_t>(pipe_of(instruction, nest.tiles));
    busy[pipe] += cost.cycles * times;
    once[pipe] += cost.cycles;
    stalls = stalls || (cost.scalar_cycles > 0 && !is_copy(instruction.opcode));
    busy[static_cast<size_t>(Pipe::kScalar)] += cost.scalar_cycles * times;
  });
  // While the scalar unit waits for the vector unit, it issues no loads.
  if (stalls) busy[static_cast<size_t>(Pipe::kVector)] += busy[static_cast<size_t>(Pipe::kMte2)];
  if (nest.product_slots == 1) busy[static_cast<size_t>(Pipe::kCube)] += busy[static_cast<size_t>(Pipe::kFix)];
  const size_t busiest = std::ranges::max_element(busy) - busy.begin();
  const auto rounds = static_cast<double>(ceil_div(sizing.tasks, sizing.cores));
  Traffic traffic;
  traffic.add(nest, sizing);
  return std::max(busy[busiest] * rounds, traffic.cycles()) + std::reduce(once.begin(), once.end()) - once[busiest];
}

double peak_cube_cycles(const Nest& nest, const Sizing& sizing) {
  if (!nest.is_cube) return 0;
  const double products = std::reduce(sizing.extents.begin(), sizing.extents.end(), 1.0, std::multiplies());
  return products / static_cast<double>(kMostGroups * kFractal * kFractal * depth_per_cycle(nest.tiles[0].dtype));
}

}  // namespace gkfuse::ascend
