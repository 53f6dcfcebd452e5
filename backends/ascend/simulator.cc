#include "backends/ascend/simulator.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "backends/ascend/core.h"
#include "ir/errors.h"

namespace gkfuse::ascend {
namespace {

/// How many events a core issues before its pipes catch up, and how many one pipe runs at a go.
constexpr size_t kMaxIssued = 4096;
constexpr uint64_t kMaxBurst = 64;

class Pipes {
 public:
  Pipes(const Nest& nest, const Sizing& sizing, std::span<std::byte* const> buffers, std::mt19937_64& random)
      : core_(nest, sizing, buffers), random_(random) {}

  void issue(const Event& event) {
    queues_[static_cast<size_t>(event.pipe)].push_back(event);
    if (++issued_ == kMaxIssued) drain();
  }

  void drain() {
    while (issued_ > 0) {
      ensure(std::ranges::any_of(queues_, [&](const Queue& queue) { return can_go(queue); }), "no pipe waits for ever");
      Queue& queue = queues_[random_() % kPipeCount];
      for (uint64_t burst = 1 + random_() % kMaxBurst; burst > 0 && can_go(queue); --burst, --issued_) {
        const Event& event = queue.front();
        if (const auto* flag = event.statement->as<Flag>()) is_set_[event.flag] = !flag->is_wait;
        if (event.instruction() != nullptr) core_.execute(event);
        queue.pop_front();
      }
    }
  }

 private:
  using Queue = std::deque<Event>;

  bool can_go(const Queue& queue) const {
    if (queue.empty()) return false;
    const auto* flag = queue.front().statement->as<Flag>();
    return flag == nullptr || !flag->is_wait || is_set_[queue.front().flag];
  }

  Core core_;
  std::mt19937_64& random_;
  std::array<Queue, kPipeCount> queues_;
  std::array<bool, kAllFlags> is_set_{};
  size_t issued_ = 0;
};

Ints shuffled(int64_t count, std::mt19937_64& random) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::shuffle(numbers.begin(), numbers.end(), random);
  return numbers;
}

}  // namespace

void simulate(const Launch& launch, const Bindings& symbols, int64_t groups, std::span<std::byte* const> buffers,
              std::mt19937_64& random) {
  const auto run = [&](const Routine& routine, const Sizing& sizing, int64_t core) {
    Pipes pipes(routine.nest, sizing, buffers, random);
    trace(routine, sizing, core, sizing.cores, [&](const Event& event) { pipes.issue(event); });
    pipes.drain();
  };
  if (!launch.relay) {
    for (const Routine& routine : launch.routines) {
      const Sizing sizing(routine.nest, symbols, routine.nest.cores_in(groups));
      for (const int64_t core : shuffled(std::min(sizing.cores, sizing.tasks), random)) run(routine, sizing, core);
    }
    return;
  }
  for (const int64_t group : shuffled(groups, random)) {
    const auto run_job = [&](const Job& job, const Stamp& /*start*/) {
      run(launch.routines[job.routine], sizing_of(launch, symbols, groups, group, job), 0);
      return 0.0;
    };
    const int64_t blocks = ceil_div(launch.relay->block_count(symbols, groups) - group, groups);
    follow_group(
        launch, blocks, [&] { return random() % kCoresInGroup; }, run_job);
  }
}

}  // namespace gkfuse::ascend
