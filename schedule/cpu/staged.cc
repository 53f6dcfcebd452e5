#include "schedule/cpu/staged.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "schedule/cpu/cost.h"
#include "schedule/cpu/local_tensors.h"
#include "schedule/cpu/masked_columns.h"
#include "schedule/cpu/scratch.h"

namespace gkfuse {
namespace {

/// Below this a kernel is not worth a second thread anyway.
constexpr double kSerialNanoseconds = 20000;
/// What a byte of a local tensor costs, beside one of memory, once they outgrow the core's own cache.
constexpr double kSpilledShare = 0.5;
/// What a stage takes to start and to drain for each block, which tiny blocks cannot make up for.
constexpr double kStageNanoseconds = 50;

struct Products {
  /// Each has the rows of the block in one operand only.
  bool share_rows = true;
  /// No operand without those rows is too large to keep packed, or is a weight that all the groups share.
  bool can_keep_operands = true;

  explicit Products(const Stages& way) {
    for (const auto& [space, row_axes] : way.stages) {
      for (const Term& term : space.terms) {
        if (!term.is_contraction) continue;
        const bool is_in_first = has_axis(operand_axes(space, term, 0), row_axes[0]);
        share_rows = share_rows && is_in_first != has_axis(operand_axes(space, term, 1), row_axes[0]);
        AxisSet other = operand_axes(space, term, is_in_first ? 1 : 0) | term.reduced;
        for (const size_t axis : row_axes) other &= ~axis_bit(axis);
        const Extent bytes = space.count(other) * byte_size(term.dtype);
        const int64_t most = way.groups == 1 && way.stages.size() < 3 ? kKeptWeightBytes : kKeptOperandBytes;
        can_keep_operands = can_keep_operands && (!bytes.is_static() || bytes.value() <= most);
      }
    }
  }
};

int64_t local_bytes_in_row(const Stages& way) {
  int64_t bytes = 0;
  for (const Buffer& buffer : way.stages[0].space.buffers)
    bytes += buffer.is_local ? buffer.bytes().divided_by(way.groups * way.rows_in_group)->estimate() : 0;
  return std::max<int64_t>(bytes, 1);
}

void choose_blocks(const Stages& way, const Products& products, StagedSchedule& schedule) {
  if (!products.share_rows) return;
  const int64_t rows = at_most(way.rows_in_group);
  const auto has_tasks = [&](int64_t wanted) { return at_most(way.groups * schedule.tasks_in_group()) >= wanted; };
  if (!products.can_keep_operands) {
    for (int64_t wanted = kRepackedRows; wanted >= kLeastRepackedRows; wanted /= 2) {
      schedule.block_rows = schedule.task_rows = even_block(rows, wanted, kStageRowStep);
      if (has_tasks(kLeastTasks)) break;
    }
    return;
  }
  const int64_t fitting = std::max(kLocalBytes / local_bytes_in_row(way), 2 * kStageRowStep);
  const bool is_one_block = rows <= std::min(fitting, kWholeGroupRows);
  schedule.block_rows = is_one_block ? rows : even_block(rows, std::min(fitting, kStageRows), kStageRowStep);
  for (int64_t wanted = kStageTaskRows; wanted >= kLeastStageTaskRows; wanted /= 2) {
    schedule.task_rows = even_block(rows, wanted, schedule.block_rows);
    if (has_tasks(kEnoughStageTasks)) break;
  }
  if (!has_tasks(kLeastTasks)) schedule.task_rows = schedule.block_rows;
}

/// The loops of one block, which has `rows` rows. The axis that counts those is the last.
LoopSpace for_one_block(const Stage& stage, const Extent& rows, StagedSchedule& schedule) {
  LoopSpace space = stage.space;
  const size_t block_axis = space.axes.size();
  Extent divisor = 1;
  split_axis(space, stage.row_axes[0], 1);
  for (const size_t axis : stage.row_axes) {
    std::string symbol = kFirstRow;
    if (axis != stage.row_axes[0]) {
      symbol = kCoordinate + std::to_string(schedule.coordinates.size());
      schedule.coordinates.push_back({symbol, std::exchange(divisor, divisor * space.axes[axis]), space.axes[axis]});
    }
    for_each_index(space,
                   [&](Index& index) { index.offset = index.offset + index.strides[axis] * Extent::symbol(symbol); });
  }
  space.axes[block_axis] = rows;
  std::vector<size_t> gone = stage.row_axes;
  if (rows == 1) gone.push_back(block_axis);
  std::ranges::sort(gone, std::greater());
  for (const size_t axis : gone) remove_axis(space, axis);
  return space;
}

/// With `is_exact`, the last block of a group may be shorter than the others.
std::optional<Reason> plan_block(const Stages& way, const Machine& machine, bool keeps_operands, bool is_exact,
                                 StagedSchedule& schedule) {
  const int64_t block = schedule.block_rows;
  const Extent rows = is_exact && !way.rows_in_group.divided_by(block) ? Extent::symbol(kRowCount) : block;
  std::vector<LoopSpace> spaces;
  spaces.reserve(way.stages.size());
  for (const Stage& stage : way.stages) spaces.push_back(for_one_block(stage, rows, schedule));
  schedule.buffers = lay_out_local_tensors(spaces, way.groups * way.rows_in_group, block);

  const auto add = [&](LoopSpace space, const StageSetting& setting, bool must_finish) -> std::optional<Reason> {
    space.buffers = schedule.buffers;
    auto nests = plan_nests({space, machine, must_finish, setting});
    if (const Reason* reason = std::get_if<Reason>(&nests)) return *reason;
    schedule.buffers = std::get<0>(nests)[0].space.buffers;
    std::ranges::move(std::get<0>(nests), std::back_inserter(schedule.nests));
    return std::nullopt;
  };
  std::vector<std::optional<MaskedColumns>> masked(spaces.size());
  for (size_t stage = 0; stage < spaces.size(); ++stage) {
    const std::optional<Mask> mask = block > 1 ? find_mask(spaces, stage, schedule.buffers) : std::nullopt;
    if (mask) {
      if (const auto reason = add(mask->loops, {}, /*must_finish=*/true)) return reason;
      masked[mask->reader] = mask->columns;
    }
    const size_t first = schedule.nests.size();
    const std::optional<size_t> row_axis = block > 1 ? std::optional(spaces[stage].axes.size() - 1) : std::nullopt;
    if (const auto reason = add(spaces[stage], {row_axis, block, keeps_operands}, /*must_finish=*/false)) return reason;
    Schedule& own = schedule.nests[first].schedule;
    if (mask) std::get<MatmulSchedule>(own.own).wanted_columns = mask->loops.stores[0].buffer;
    if (own.swept == axis_bit(0) && at_most(spaces[stage].axes[0]) > kShortRow) own.masked = masked[stage];
  }
  for (Buffer& buffer : schedule.buffers) {
    if (!buffer.value) buffer = {buffer.dtype, buffer.size.substitute({{kRowCount, block}}), {}, /*is_local=*/true};
  }
  return std::nullopt;
}

std::variant<StagedSchedule, Reason> schedule_way(const Stages& way, const Machine& machine) {
  const Products products(way);
  StagedSchedule schedule{way.groups, way.rows_in_group};
  choose_blocks(way, products, schedule);
  StagedSchedule typical = schedule;
  if (const auto reason = plan_block(way, machine, products.can_keep_operands, /*is_exact=*/false, typical))
    return *reason;
  const double local_share = local_bytes_in_row(way) * schedule.block_rows > kLocalBytes ? kSpilledShare : 0;
  const auto blocks =
      static_cast<double>((way.groups * way.rows_in_group).estimate()) / static_cast<double>(schedule.block_rows);
  for (const LoopNest& nest : typical.nests)
    schedule.nanoseconds += (kStageNanoseconds + nanoseconds_of(nest, local_share)) * blocks;

  // Unlike a product by itself, it has no blocks of columns to share out, and dynamic rows may turn out to be few.
  const Extent tasks = way.groups * schedule.tasks_in_group();
  const bool may_be_few = tasks.is_static() ? tasks.value() < kLeastTasks : way.groups == 1 && way.stages.size() < 3;
  if (may_be_few && schedule.nanoseconds > kSerialNanoseconds) return Reason::kTooFewRows;
  if (const auto reason = plan_block(way, machine, products.can_keep_operands, /*is_exact=*/true, schedule))
    return *reason;
  return schedule;
}

}  // namespace

std::vector<Extent> StagedSchedule::scratch_offsets() const {
  std::vector<Extent> offsets = {0};
  const auto add = [&](const Extent& bytes) {
    offsets.push_back(offsets.back() + ceil_div(bytes, kCacheLineBytes) * kCacheLineBytes);
  };
  for (const Buffer& buffer : buffers) add(buffer.is_local ? buffer.bytes() : 0);
  for (const LoopNest& nest : nests) add(gkfuse::scratch_offsets(nest).back().substitute({{kRowCount, block_rows}}));
  return offsets;
}

std::variant<StagedSchedule, Reason> schedule_stages(const std::vector<Stages>& ways, const Machine& machine) {
  std::variant<StagedSchedule, Reason> best = Reason::kNoCommonRows;
  for (const Stages& way : ways) {
    std::variant<StagedSchedule, Reason> schedule = schedule_way(way, machine);
    const auto time_of = [](const std::variant<StagedSchedule, Reason>& some) {
      return some.index() == 0 ? std::get<0>(some).nanoseconds : INFINITY;
    };
    if (&way == ways.data() || time_of(schedule) < time_of(best)) best = std::move(schedule);
  }
  return best;
}

std::string to_string(const StagedSchedule& schedule) {
  return fmt::format("stages over {} groups of {} rows: tasks of {} rows, in blocks of {}\n",
                     to_string(schedule.groups), to_string(schedule.rows_in_group), schedule.task_rows,
                     schedule.block_rows);
}

}  // namespace gkfuse
