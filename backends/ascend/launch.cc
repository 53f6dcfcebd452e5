#include "backends/ascend/launch.h"

#include <algorithm>
#include <deque>
#include <map>

#include "backends/ascend/lower.h"
#include "backends/ascend/sync.h"

namespace gkfuse::ascend {
namespace {

using enum Duty::Kind;

/// Each leg's flag tells the next that a block is ready. The last one's, if any, tells the first that a slot is free,
/// which all slots are at the start.
void add_rosters(Launch& launch) {
  const Ints& legs = launch.relay->legs;
  const auto roster_of = [&](size_t routine) -> Roster& {
    return launch.routines[routine].nest.is_cube ? launch.of_cube : launch.of_vector;
  };
  const auto last = static_cast<size_t>(legs.back());
  const bool frees_slots = launch.relay->frees_slots;
  for (size_t routine = 0; routine < legs.size(); ++routine) {
    const auto leg = static_cast<size_t>(legs[routine]);
    const auto add = [&](Duty::Kind kind, size_t number) {
      roster_of(routine).each_turn.push_back({kind, number, legs[routine]});
    };
    const bool starts = routine == 0 || legs[routine - 1] != legs[routine];
    const bool ends = routine + 1 == legs.size() || legs[routine + 1] != legs[routine];
    if (starts && (leg > 0 || frees_slots)) add(kAwait, leg > 0 ? leg - 1 : last);
    add(kRun, routine);
    if (ends && (leg < last || frees_slots)) add(kSignal, leg);
  }
  for (Roster* roster : {&launch.of_cube, &launch.of_vector})
    std::ranges::stable_sort(roster->each_turn, std::greater(), &Duty::lag);
  if (!frees_slots) return;
  roster_of(legs.size() - 1).before.assign(launch.relay->slots, {kSignal, last});
  roster_of(0).after.assign(launch.relay->slots, {kAwait, last});
}

/// Each duty with the turn in which its block started.
std::deque<std::pair<Duty, int64_t>> unrolled(const Roster& roster, int64_t blocks, int64_t turns) {
  std::deque<std::pair<Duty, int64_t>> duties;
  for (const Duty& duty : roster.before) duties.emplace_back(duty, 0);
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (const Duty& duty : roster.each_turn) {
      if (turn >= duty.lag && turn - duty.lag < blocks) duties.emplace_back(duty, turn - duty.lag);
    }
  }
  for (const Duty& duty : roster.after) duties.emplace_back(duty, 0);
  return duties;
}

std::vector<size_t> partners_of(size_t core) { return core == 0 ? std::vector<size_t>{1, 2} : std::vector<size_t>{0}; }

}  // namespace

Launch launch_of(Team team) {
  Launch launch{.relay = std::move(team.relay)};
  for (Nest& nest : team.nests) launch.routines.push_back(synchronized(lower(std::move(nest))));
  if (launch.relay) add_rosters(launch);
  return launch;
}

Sizing sizing_of(const Launch& launch, const Bindings& symbols, int64_t groups, int64_t group, const Job& job) {
  const std::optional<int> half = job.core == 0 ? std::nullopt : std::optional<int>(job.core - 1);
  return {launch.routines[job.routine].nest, launch.relay->for_block(symbols, groups, group, job.turn, half), 1};
}

double follow_group(const Launch& launch, int64_t blocks, const std::function<size_t()>& pick,
                    const std::function<double(const Job&, const Stamp&)>& run) {
  const int64_t turns = blocks + launch.relay->legs.back();
  std::array duties = {unrolled(launch.of_cube, blocks, turns), unrolled(launch.of_vector, blocks, turns),
                       unrolled(launch.of_vector, blocks, turns)};
  std::array<Stamp, kCoresInGroup> now;
  // By flag, sender and receiver.
  std::map<std::array<size_t, 3>, std::deque<Stamp>> signals;
  const auto advance = [&](size_t core) {
    if (duties[core].empty()) return false;
    const auto [duty, turn] = duties[core].front();
    const std::vector<size_t> partners = partners_of(core);
    const auto is_silent = [&, flag = duty.number](size_t other) { return signals[{flag, other, core}].empty(); };
    if (duty.kind == kAwait && std::ranges::any_of(partners, is_silent)) return false;
    Stamp& own = now[core];
    if (duty.kind == kRun) {
      own.cycles += run({core, duty.number, turn}, own);
      ++own.jobs[core];
    }
    for (const size_t other : partners) {
      if (duty.kind == kSignal) signals[{duty.number, core, other}].push_back({own.jobs, own.cycles + kSignalCycles});
      if (duty.kind != kAwait) continue;
      std::deque<Stamp>& waiting = signals[{duty.number, other, core}];
      for (size_t i = 0; i < kCoresInGroup; ++i) own.jobs[i] = std::max(own.jobs[i], waiting.front().jobs[i]);
      own.cycles = std::max(own.cycles, waiting.front().cycles);
      waiting.pop_front();
    }
    duties[core].pop_front();
    return true;
  };
  while (advance(pick()) || advance(0) || advance(1) || advance(2)) {
  }
  if (!std::ranges::all_of(duties, [](const auto& left) { return left.empty(); }))
    throw std::runtime_error("a core waits for a signal that never comes");
  if (!std::ranges::all_of(signals, [](const auto& entry) { return entry.second.empty(); }))
    throw std::runtime_error("a signal between cores is left over");
  return std::ranges::max(now, {}, &Stamp::cycles).cycles;
}

}  // namespace gkfuse::ascend
