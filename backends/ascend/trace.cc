#include "backends/ascend/trace.h"

namespace gkfuse::ascend {
namespace {

class Tracer {
 public:
  Tracer(const Nest& nest, int64_t core, int64_t cores, Ends ends, const std::function<void(const Event&)>& visit)
      : nest_(nest),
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
      if (const auto* instruction = statement.as<Instruction>()) visit_(instruction_event(statement, *instruction));
    }
  }

 private:
  void repeat(const Loop& loop) {
    const int64_t first = counters_.empty() ? core_ : 0;
    const int64_t step = counters_.empty() ? cores_ : 1;
    const int64_t turns = ceil_div(loop.count - first, step);
    const int64_t end = counters_.empty() ? ends_.tasks : ends_.steps;
    for (int64_t turn = 0; turn < turns; turn = turn + 1 == end ? std::max(turn + 1, turns - end) : turn + 1) {
      counters_.push_back(first + turn * step);
      run(loop.body);
      counters_.pop_back();
    }
  }

  void enter(const Window& window) {
    for (size_t axis = 0; axis < starts_.size(); ++axis) {
      starts_[axis] = window.starts[axis].value(counters_);
      counts_[axis] = window.counts[axis].value(counters_);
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
    return {id, &tile, tile.address + slot_of(channel_of(tile.role)) * tile.slot_bytes,
            count_along(tile.form.rows, counts_), count_along(tile.form.columns, counts_)};
  }

  Event instruction_event(const Statement& statement, const Instruction& instruction) const {
    Event event{
        .statement = &statement, .pipe = pipe_of(instruction, nest_.tiles), .task = counters_[0], .counts = counts_};
    for (const TileId id : instruction.operands) event.operands.push_back(patch_of(id));
    if (instruction.result) event.result = patch_of(*instruction.result);
    if (instruction.scratch) event.scratch = patch_of(*instruction.scratch);
    event.global_offset = instruction.global.offset;
    for (size_t axis = 0; axis < instruction.global.strides.size(); ++axis) {
      event.global_offset += instruction.global.strides[axis] * starts_[axis];
    }
    event.accumulates = instruction.opcode == Opcode::kMatmul && starts_[event.operands[0].tile->form.columns] != 0;
    return event;
  }

  const Nest& nest_;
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

void trace(const Launch& launch, int64_t core, int64_t cores, const std::function<void(const Event&)>& visit,
           Ends ends) {
  Tracer(launch.nest, core, cores, ends, visit).run(launch.body);
}

}  // namespace gkfuse::ascend
