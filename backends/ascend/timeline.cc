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

}  // namespace

Timeline timeline_of(const Launch& launch) {
  const int64_t tasks = launch.nest.task_count();
  const double busy_cores = static_cast<double>(tasks) / static_cast<double>(ceil_div(tasks, launch.cores()));
  const double cycles_per_byte = bus_cycles_per_byte(launch.nest) * busy_cores;
  Timeline timeline;
  Bus bus;
  std::array<double, kPipeCount> free_at{};
  std::ranges::fill(free_at, kLaunchCycles);
  std::array<double, kAllFlags> set_at{};
  trace(launch, 0, launch.cores(), [&](const Event& event) {
    double& now = free_at[static_cast<size_t>(event.pipe)];
    if (const auto* flag = event.statement->as<Flag>()) {
      now = flag->is_wait ? std::max(now, set_at[event.flag]) : set_at[event.flag] = now;
    }
    if (event.instruction() == nullptr) return;
    const Cost cost = cost_of(launch.nest, *event.instruction(), event.counts);
    const double end = std::max(now + cost.cycles, cost.bytes > 0 ? bus.book(now, cost.bytes * cycles_per_byte) : 0);
    timeline.spans.push_back({event.pipe, event.instruction()->opcode, now, end - now});
    timeline.busy[static_cast<size_t>(event.pipe)] += end - std::exchange(now, end);
  });
  timeline.cycles = std::ranges::max(free_at);
  return timeline;
}

}  // namespace gkfuse::ascend
