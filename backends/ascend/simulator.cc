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
  Pipes(const Nest& nest, std::span<std::byte* const> buffers, std::mt19937_64& random)
      : core_(nest, buffers), random_(random) {}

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

}  // namespace

void simulate(const Launch& launch, std::span<std::byte* const> buffers, std::mt19937_64& random) {
  Ints cores(launch.cores());
  std::iota(cores.begin(), cores.end(), 0);
  std::shuffle(cores.begin(), cores.end(), random);
  for (const int64_t core : cores) {
    Pipes pipes(launch.nest, buffers, random);
    trace(launch, core, launch.cores(), [&](const Event& event) { pipes.issue(event); });
    pipes.drain();
  }
}

}  // namespace gkfuse::ascend
