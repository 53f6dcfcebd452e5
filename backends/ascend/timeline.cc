#include "backends/ascend/timeline.h"

#include <algorithm>

#include "backends/ascend/trace.h"
#include "schedule/ascend/cost.h"

namespace gkfuse::ascend {
namespace {

/// A core's share of global memory. Copies are not issued in the order in which they run, so one may fill a gap.
class Bus {
 public:
  /// When a transfer that needs the bus for `cycles` ends.
  double book(double start, double cycles) {
    for (auto gap = gaps_.begin();; ++gap) {
      const auto [first, last] = *gap;
      const double begin = std::max(first, start);
      if (begin >= last) continue;
      gap->second = begin;
      if (begin + cycles <= last) {
        gaps_.insert(gap + 1, {begin + cycles, last});
        std::erase_if(gaps_, [](const auto& each) { return each.first >= each.second; });
        if (gaps_.size() > kMaxGaps) gaps_.erase(gaps_.begin());
        return begin + cycles;
      }
      cycles -= last - begin;
    }
  }

 private:
  /// Earlier gaps are forgotten, so that a booking takes constant time.
  static constexpr size_t kMaxGaps = 16;

  std::vector<std::pair<double, double>> gaps_ = {{0, 1e300}};
};

/// Adds a routine's spans from `start` on, and gives its length. `cycles_per_byte` is the core's share of the bus.
double add_spans(Timeline& timeline, const Routine& routine, const Sizing& sizing, double cycles_per_byte,
                 double start) {
  const Nest& nest = routine.nest;
  Bus bus;
  std::array<double, kPipeCount> free_at{};
  std::array<double, kAllFlags> set_at{};
  double& issued = free_at[static_cast<size_t>(Pipe::kScalar)];
  trace(routine, sizing, 0, sizing.cores, [&](const Event& event) {
    double& now = free_at[static_cast<size_t>(event.pipe)];
    now = std::max(now, issued);
    if (const auto* flag = event.statement->as<Flag>())
      now = flag->is_wait ? std::max(now, set_at[event.flag]) : set_at[event.flag] = now;
    if (event.instruction() == nullptr) return;
    const Opcode opcode = event.instruction()->opcode;
    const Cost cost = cost_of(nest, sizing, *event.instruction(), event.counts);
    if (is_copy(opcode)) now = std::max(now, issued += cost.scalar_cycles);
    const double end = std::max(now + cost.cycles, cost.bytes > 0 ? bus.book(now, cost.bytes * cycles_per_byte) : 0);
    timeline.spans.push_back({nest.is_cube, event.pipe, opcode, start + now, end - now});
    now = end;
    if (!is_copy(opcode) && cost.scalar_cycles > 0) issued = end;
  });
  return std::ranges::max(free_at);
}

/// For a core that moves its part of `own`, while the bus carries `all`. So many tasks are shared among the cores.
double cycles_per_byte(const Traffic& all, const Traffic& own, int64_t tasks, int64_t cores) {
  const double busy_cores = tasks > 0 ? static_cast<double>(tasks) / static_cast<double>(ceil_div(tasks, cores)) : 0;
  return all.cycles() / std::max(own.bytes(), 1.0) * busy_cores;
}

/// The second vector core does as the first, or less, so it is not followed.
double add_relay(Timeline& timeline, const Launch& launch) {
  const int64_t blocks = launch.relay->block_count({}, kMostGroups);
  Traffic all;
  std::array<Traffic, 2> by_core;
  for (const Routine& routine : launch.routines) {
    const Nest& nest = routine.nest;
    for (Traffic* traffic : {&all, &by_core[nest.is_cube ? 0 : 1]})
      traffic->add(nest, launch.relay->typical_sizing(nest, kMostGroups), static_cast<double>(nest.cores_in(blocks)));
  }
  const auto run = [&](const Job& job, const Stamp& start) {
    if (job.core + 1 == kCoresInGroup) return 0.0;
    const Routine& routine = launch.routines[job.routine];
    const double share =
        cycles_per_byte(all, by_core[job.core], routine.nest.cores_in(blocks), routine.nest.cores_in(kMostGroups));
    return add_spans(timeline, routine, sizing_of(launch, {}, kMostGroups, 0, job), share,
                     kLaunchCycles + start.cycles);
  };
  return follow_group(
      launch, ceil_div(blocks, kMostGroups), [] { return 0; }, run);
}

}  // namespace

Timeline timeline_of(const Launch& launch) {
  Timeline timeline{.cycles = kLaunchCycles};
  if (launch.relay) {
    timeline.cycles += add_relay(timeline, launch);
  } else {
    for (const Routine& routine : launch.routines) {
      const Sizing sizing(routine.nest, {}, routine.nest.cores_in(kMostGroups));
      Traffic traffic;
      traffic.add(routine.nest, sizing);
      const double share = cycles_per_byte(traffic, traffic, sizing.tasks, sizing.cores);
      timeline.cycles += add_spans(timeline, routine, sizing, share, timeline.cycles);
    }
  }
  std::array<std::array<double, kPipeCount>, 2> busy{};
  for (const Timeline::Span& span : timeline.spans)
    busy[span.is_on_cube ? 0 : 1][static_cast<size_t>(span.pipe)] += span.cycles;
  for (size_t pipe = 0; pipe < kPipeCount; ++pipe) timeline.busy[pipe] = std::max(busy[0][pipe], busy[1][pipe]);
  return timeline;
}

}  // namespace gkfuse::ascend
