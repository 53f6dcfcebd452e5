#include "backends/ascend/trace.h"

#include <algorithm>

namespace gkfuse::ascend {
namespace {

class Tracer {
 public:
  Tracer(const Nest& nest, const Sizing& sizing, int64_t core, int64_t cores, Ends ends,
         const std::function<void(const Event&)>& visit)
      : nest_(nest),
        sizing_(sizing),
        core_(core),
        cores_(cores),
        ends_(ends),
        visit_(visit),
        starts_(nest.extents.size()),
        counts_(starts_) {}

  void run(const Statements& body) {
    for (const Statement& statement : body) {
      if (const auto* loop = statement.as<Loop>()) repeat(*loop);
      if (const auto* window = statement.as<Window>()) enter(*window);
      if (const auto* turn = statement.as<Turn>()) slots_[static_cast<size_t>(turn->channel)] ^= 1;
      if (const auto* barrier = statement.as<Barrier>()) visit_({&statement, barrier->pipe});
      if (const auto* flag = statement.as<Flag>()) visit_(flag_event(statement, *flag));
      if (const auto* instruction = statement.as<Instruction>()) issue(instruction_event(statement, *instruction));
    }
  }

 private:
  void repeat(const Loop& loop) {
    const int64_t first = counters_.empty() ? core_ : 0;
    const int64_t step = counters_.empty() ? cores_ : 1;
    const int64_t turns = ceil_div(loop.count.value(counters_, sizing_) - first, step);
    const int64_t end = counters_.empty() ? ends_.tasks : ends_.steps;
    for (int64_t turn = 0; turn < turns; turn = turn + 1 == end ? std::max(turn + 1, turns - end) : turn + 1) {
      counters_.push_back(first + turn * step);
      run(loop.body);
      counters_.pop_back();
    }
  }

  void enter(const Window& window) {
    for (size_t axis = 0; axis < starts_.size(); ++axis) {
      starts_[axis] = window.starts[axis].value(counters_, sizing_);
      counts_[axis] = window.counts[axis].value(counters_, sizing_);
    }
    run(window.body);
  }

  int slot_of(std::optional<Channel> channel) const { return channel ? slots_[static_cast<size_t>(*channel)] : 0; }

  Event flag_event(const Statement& statement, const Flag& flag) const {
    const int id = flag.id + slot_of(flag.channel);
    const size_t pair = static_cast<size_t>(flag.from) * kPipeCount + static_cast<size_t>(flag.to);
    return {&statement, flag.is_wait ? flag.to : flag.from, 0, pair * kHardwareFlagIds + id % kHardwareFlagIds, id};
  }

  Patch patch_of(TileId id) const {
    const Tile& tile = nest_.tiles[id];
    const auto first = [&](Axis axis) {
      return tile.role == Role::kStaged && axis == nest_.depth() ? starts_[axis] % nest_.tile[axis] : 0;
    };
    return {.id = id,
            .tile = &tile,
            .address = tile.address + slot_of(channel_of(tile.role)) * tile.slot_bytes,
            .rows = count_along(tile.form.rows, counts_),
            .columns = tile.columns(counts_),
            .first_row = first(tile.form.rows),
            .first_column = first(tile.form.columns)};
  }

  void issue(const Event& whole) const {
    const GlobalIndex& global = whole.instruction()->global;
    if (global.folds.empty()) return visit_(whole);
    const Form form = whole.result->tile->form;
    Event piece = whole;
    Patch& patch = *piece.result;
    const auto cut = [&](Axis axis, int64_t first) {
      piece.starts[axis] = starts_[axis] + first;
      const int64_t to_fold = global.period(axis) - piece.starts[axis] % global.period(axis);
      return piece.counts[axis] = std::min(counts_[axis] - first, to_fold);
    };
    for (patch.first_row = 0; patch.first_row < whole.result->rows; patch.first_row += patch.rows) {
      patch.rows = cut(form.rows, patch.first_row);
      for (patch.first_column = 0; patch.first_column < whole.result->columns; patch.first_column += patch.columns) {
        patch.columns = cut(form.columns, patch.first_column);
        piece.global_offset = sizing_.position(global.index, piece.starts);
        for (const auto& [axis, period, jump] : global.folds)
          piece.global_offset += piece.starts[axis] / period * sizing_.number(jump);
        visit_(piece);
      }
    }
  }

  bool adds_to_sums(const Event& product) const {
    const auto has_begun = [&](Axis axis) { return has_axis(nest_.swept, axis) && starts_[axis] != 0; };
    return product.operands[0].tile->form.columns == kNoAxis || std::ranges::any_of(nest_.order, has_begun);
  }

  Event instruction_event(const Statement& statement, const Instruction& instruction) const {
    Event event{.statement = &statement,
                .pipe = pipe_of(instruction, nest_.tiles),
                .task = counters_[0],
                .starts = starts_,
                .counts = counts_};
    for (const TileId id : instruction.operands) event.operands.push_back(patch_of(id));
    if (instruction.result) event.result = patch_of(*instruction.result);
    if (instruction.scratch) event.scratch = patch_of(*instruction.scratch);
    if (is_copy(instruction.opcode)) {
      const GlobalIndex& global = instruction.global;
      event.global_offset = sizing_.position(global.index, starts_);
      event.row_stride = sizing_.number(global.stride(event.copied().tile->form.rows));
      event.column_stride = sizing_.number(global.stride(event.copied().tile->form.columns));
    }
    event.accumulates = instruction.opcode == Opcode::kMatmul && adds_to_sums(event);
    return event;
  }

  const Nest& nest_;
  const Sizing& sizing_;
  const int64_t core_;
  const int64_t cores_;
  const Ends ends_;
  const std::function<void(const Event&)>& visit_;
  Ints counters_;
  Ints starts_;
  Ints counts_;
  std::array<int, kChannelCount> slots_{};
};

}  // namespace

void trace(const Routine& routine, const Sizing& sizing, int64_t core, int64_t cores,
           const std::function<void(const Event&)>& visit, Ends ends) {
  if (sizing.tasks > 0) Tracer(routine.nest, sizing, core, cores, ends, visit).run(routine.body);
}

}  // namespace gkfuse::ascend
