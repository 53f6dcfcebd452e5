// What one launch runs: routines, and in a relay the flags between the cores of a group.
#pragma once

#include <array>
#include <functional>

#include "backends/ascend/tile_ir.h"
#include "schedule/ascend/relay.h"

namespace gkfuse::ascend {

/// A cube core's signal reaches both vector cores. A cube core that waits needs the signals of both.
struct Duty {
  enum class Kind : uint8_t { kRun, kSignal, kAwait };

  Kind kind;
  /// Of the routine or of the flag.
  size_t number;
  /// It is for the block that started so many turns ago, if there is one.
  int64_t lag = 0;
};

/// What one kind of core does in a relay.
struct Roster {
  std::vector<Duty> before;
  std::vector<Duty> each_turn;
  std::vector<Duty> after;
};

struct Launch {
  /// Each starts when the last has drained its pipes.
  std::vector<Routine> routines;
  std::optional<Relay> relay = {};
  Roster of_cube = {};
  Roster of_vector = {};
};

/// Lowers and synchronises.
Launch launch_of(Team team);

/// The cube core, and then the two vector cores.
constexpr size_t kCoresInGroup = 1 + kVectorCoresInGroup;

/// One routine of a relay, on one core and for its group's `turn`-th block.
struct Job {
  size_t core;
  size_t routine;
  int64_t turn;
};

Sizing sizing_of(const Launch& launch, const Bindings& symbols, int64_t groups, int64_t group, const Job& job);

/// What is known of when something happened: the jobs that each core has ended, and the time.
struct Stamp {
  std::array<int64_t, kCoresInGroup> jobs = {};
  double cycles = 0;
};

/// Follows one group through so many blocks, in an order that its flags allow. `pick` proposes the next core, and `run`
/// gives the cycles of a job that starts at a stamp. Gives the last core's end. Throws std::runtime_error if a core
/// waits for ever or a signal is left over.
double follow_group(const Launch& launch, int64_t blocks, const std::function<size_t()>& pick,
                    const std::function<double(const Job&, const Stamp&)>& run);

}  // namespace gkfuse::ascend
