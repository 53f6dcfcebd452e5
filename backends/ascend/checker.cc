// One core runs all tasks, which is the hardest case for its pipes. Each pipe has a vector clock: how many events of
// each pipe it knows to have ended. Only flags and barriers advance that knowledge, and two accesses race unless the
// later one's pipe knows of the earlier. Any two tasks may run on different cores, which never know of each other.
#include "backends/ascend/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "backends/ascend/rules.h"

namespace gkfuse::ascend {
namespace {

/// Two turns use both slots, and the third is the first to use one again.
constexpr int64_t kCheckedTurns = 3;
/// Enough for a task to meet its neighbours along the outer axes too.
constexpr int64_t kCheckedTasks = 256;

using Clock = std::array<int64_t, kPipeCount>;

/// An event, by its number on its pipe.
struct Moment {
  size_t pipe = 0;
  int64_t number = 0;

  bool is_known_to(const Clock& clock) const { return clock[pipe] >= number; }
};

/// Thrown to leave the trace.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

class Checker {
 public:
  Checker(const Nest& nest, const Sizing& sizing) : nest_(nest), sizing_(sizing), is_stored_(nest.buffers.size()) {
    nest.for_each_instruction([&](const Instruction& instruction) {
      if (instruction.opcode == Opcode::kStore) is_stored_[instruction.global.buffer] = true;
    });
  }

  void follow(const Event& event) {
    const auto pipe = static_cast<size_t>(event.pipe);
    now_ = {pipe, ++issued_[pipe]};
    if (event.statement->as<Barrier>() != nullptr) known_[pipe][pipe] = now_.number;
    if (const auto* flag = event.statement->as<Flag>()) follow_flag(*flag, event);
    if (event.instruction() != nullptr) follow_instruction(event);
  }

  void finish() {
    if (std::ranges::any_of(flags_, [](const FlagState& flag) { return flag.carried.has_value(); })) {
      throw Fault("a flag is left set");
    }
    std::ranges::sort(runs_, {}, [](const Run& run) { return std::pair(run.buffer, run.begin); });
    for (auto run = runs_.begin(); run != runs_.end(); ++run) {
      for (auto other = run + 1; other != runs_.end() && other->buffer == run->buffer && other->begin < run->end;
           ++other) {
        require_order(copies_[std::min(run->copy, other->copy)], copies_[std::max(run->copy, other->copy)]);
      }
    }
  }

 private:
  struct FlagState {
    /// What its setter knew, while it is set.
    std::optional<Clock> carried;
    Moment last_wait;
  };

  /// The memory, where the range begins and ends, the pipe, and whether it was written.
  using Access = std::tuple<Memory, int64_t, int64_t, size_t, bool>;

  struct Copy {
    bool writes;
    int64_t task;
    Moment moment;
    Clock known;
  };

  /// Elements of a buffer that is written, which one of the copies touches.
  struct Run {
    BufferId buffer;
    int64_t begin;
    int64_t end;
    size_t copy;
  };

  [[noreturn]] static void fail(const Event& event, std::string_view what) {
    const Instruction* instruction = event.instruction();
    throw Fault(fmt::format("{} on {}: {}", instruction != nullptr ? facts_of(instruction->opcode).name : "a flag",
                            to_string(event.pipe), what));
  }

  void follow_flag(const Flag& flag, const Event& event) {
    if (event.flag_id < 0 || event.flag_id >= kFlagCount) fail(event, "its id is reserved");
    FlagState& state = flags_[event.flag];
    Clock& known = known_[now_.pipe];
    if (!flag.is_wait) {
      if (state.carried || !state.last_wait.is_known_to(known)) fail(event, "it may be set twice with no wait between");
      state.carried = known;
      (*state.carried)[now_.pipe] = now_.number;
      return;
    }
    if (!state.carried) fail(event, "nothing sets the flag that it waits for");
    std::ranges::transform(known, *state.carried, known.begin(), [](int64_t a, int64_t b) { return std::max(a, b); });
    state = {std::nullopt, now_};
  }

  void follow_instruction(const Event& event) {
    if (const std::string_view rule = broken_rule(nest_, sizing_, event); !rule.empty()) fail(event, rule);
    std::vector<Access> accesses;
    const auto add = [&](const Patch& patch, bool writes) {
      accesses.emplace_back(patch.tile->memory(), patch.address, patch.address + patch.tile->bytes(), now_.pipe,
                            writes);
    };
    for (const Patch& operand : event.operands) add(operand, false);
    if (event.result) add(*event.result, true);
    if (event.scratch) add(*event.scratch, true);
    // The pieces of one load lie apart.
    if (!event.result || event.result->is_at_corner()) {
      for (const Access& access : accesses) require_no_race(event, access);
    }
    for (const Access& access : accesses) latest_[access] = now_.number;

    if (event.task < kCheckedTurns || event.task >= sizing_.tasks - kCheckedTurns) follow_bytes(event);
    if (is_copy(event.instruction()->opcode)) record_copy(event);
  }

  void follow_bytes(const Event& event) {
    for (const Patch& operand : event.operands) require_written(event, operand);
    if (event.accumulates) require_written(event, *event.result);
    if (event.scratch) spoil(*event.scratch);
    if (event.result) write(*event.result);
  }

  void require_no_race(const Event& event, const Access& access) const {
    const auto& [memory, begin, end, pipe, writes] = access;
    // A product that could overtake the last one comes with a barrier of its own.
    const bool follows_in_order = event.accumulates && memory == Memory::kL0C;
    for (const auto& [earlier, number] : latest_) {
      const auto& [other_memory, other_begin, other_end, other_pipe, wrote] = earlier;
      if (other_memory != memory || other_end <= begin || end <= other_begin || (!writes && !wrote)) continue;
      if (Moment{other_pipe, number}.is_known_to(known_[pipe]) || (follows_in_order && other_pipe == pipe)) continue;
      fail(event, fmt::format("it races with {} for {} at {:#x}", to_string(static_cast<Pipe>(other_pipe)),
                              facts_of(memory).name, begin));
    }
  }

  /// For each byte, one more than the tile whose data it holds, or else 0.
  uint16_t* owners_at(const Patch& patch, int64_t address) {
    std::vector<uint16_t>& owners = owners_[static_cast<size_t>(patch.tile->memory())];
    owners.resize(std::max<size_t>(owners.size(), patch.address + patch.tile->bytes()));
    return &owners[address];
  }

  void spoil(const Patch& patch) { std::fill_n(owners_at(patch, patch.address), patch.tile->bytes(), 0); }

  void write(const Patch& patch) {
    if (patch.is_at_corner()) spoil(patch);
    for (int64_t row = 0; row < patch.rows; ++row)
      std::fill_n(owners_at(patch, patch.row_address(row)), patch.row_bytes(), patch.id + 1);
  }

  void require_written(const Event& event, const Patch& patch) {
    for (int64_t row = 0; row < patch.rows; ++row) {
      const uint16_t* first = owners_at(patch, patch.row_address(row));
      if (std::count(first, first + patch.row_bytes(), patch.id + 1) == patch.row_bytes()) continue;
      fail(event, "it reads what was never written, or what another tile has overwritten");
    }
  }

  void record_copy(const Event& event) {
    const GlobalIndex& global = event.instruction()->global;
    if (!is_stored_[global.buffer]) return;
    const Patch& patch = event.copied();
    // Lookups count as 0, so rows that they choose all meet.
    for (int64_t row = 0; row < patch.rows; ++row) {
      const int64_t begin = event.global_offset + row * event.row_stride;
      runs_.push_back({global.buffer, begin, begin + patch.columns, copies_.size()});
    }
    copies_.push_back({!event.result, event.task, now_, known_[now_.pipe]});
  }

  static void require_order(const Copy& earlier, const Copy& later) {
    if (!earlier.writes && !later.writes) return;
    if (earlier.task != later.task) {
      throw Fault(fmt::format("tasks {} and {} race between cores for global memory", earlier.task, later.task));
    }
    if (!earlier.moment.is_known_to(later.known)) throw Fault("two copies race for global memory");
  }

  const Nest& nest_;
  const Sizing& sizing_;
  std::vector<bool> is_stored_;
  Moment now_;
  Clock issued_{};
  std::array<Clock, kPipeCount> known_{};
  std::array<FlagState, kAllFlags> flags_{};
  /// The number of each access's latest event.
  std::map<Access, int64_t> latest_;
  std::array<std::vector<uint16_t>, kMemoryCount> owners_;
  std::vector<Copy> copies_;
  std::vector<Run> runs_;
};

/// In a relay, the two vector cores have rows of their own, so only the cube core can race with either.
void check_group(const Launch& launch) {
  struct Use {
    size_t core;
    int64_t job;
    bool writes;
  };
  // By buffer, and by slot or else by block.
  std::map<std::pair<BufferId, int64_t>, std::vector<Use>> uses;
  const auto follow = [&](const Job& job, const Stamp& known) {
    const Nest& nest = launch.routines[job.routine].nest;
    const std::set<BufferId> written = buffers_written_by(nest);
    if (std::ranges::any_of(buffers_read_by_scalar_unit(nest),
                            [&](BufferId buffer) { return nest.buffers[buffer].is_local; }))
      throw Fault("the scalar unit may find an earlier block in its cache");
    for (const BufferId buffer : buffers_used_by(nest)) {
      const Use use{job.core, known.jobs[job.core], written.contains(buffer)};
      std::vector<Use>& earlier =
          uses[{buffer, nest.buffers[buffer].is_local ? job.turn % launch.relay->slots : job.turn}];
      for (const Use& other : earlier) {
        const bool conflicts = (other.core == 0) != (use.core == 0) && (other.writes || use.writes);
        if (conflicts && known.jobs[other.core] <= other.job)
          throw Fault("a cube core and a vector core race for global memory");
      }
      earlier.push_back(use);
    }
    return 0.0;
  };
  follow_group(
      launch, 2 * launch.relay->slots + 1, [] { return 0; }, follow);
}

/// For a relay: its first block and its last.
std::vector<Sizing> sizings_of(const Launch& launch, size_t routine, const Bindings& symbols, int64_t groups) {
  const Nest& nest = launch.routines[routine].nest;
  if (!launch.relay) return {{nest, symbols, nest.cores_in(groups)}};
  const int64_t last = launch.relay->block_count(symbols, groups) - 1;
  const size_t core = nest.is_cube ? 0 : 1;
  return {sizing_of(launch, symbols, groups, 0, {core, routine, 0}),
          sizing_of(launch, symbols, groups, last % groups, {2 * core, routine, last / groups})};
}

}  // namespace

std::optional<std::string> find_fault(const Routine& routine, const Sizing& sizing) try {
  Checker checker(routine.nest, sizing);
  trace(routine, sizing, 0, 1, [&](const Event& event) { checker.follow(event); }, {kCheckedTasks, kCheckedTurns});
  checker.finish();
  return std::nullopt;
} catch (const Fault& fault) {
  return fault.what();
}

std::optional<std::string> find_fault(const Launch& launch, const Bindings& symbols, int64_t groups) try {
  for (size_t routine = 0; routine < launch.routines.size(); ++routine) {
    for (const Sizing& sizing : sizings_of(launch, routine, symbols, groups)) {
      if (std::optional<std::string> fault = find_fault(launch.routines[routine], sizing)) return fault;
    }
  }
  if (launch.relay) check_group(launch);
  return std::nullopt;
} catch (const std::runtime_error& fault) {
  return fault.what();
}

}  // namespace gkfuse::ascend
