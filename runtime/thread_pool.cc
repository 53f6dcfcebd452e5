#include "runtime/thread_pool.h"

#include <immintrin.h>
#include <sched.h>

#include <chrono>
#include <cstdio>

namespace gkfuse {
namespace {

/// Waking a sleeping thread takes tens of microseconds, which is longer than many kernels, so a worker spins first.
constexpr std::chrono::microseconds kSpinTime{200};
/// A spinning thread looks at the clock only this often.
constexpr unsigned kSpinsPerLook = 64;

/// False if the time ran out first.
template <typename Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (unsigned spins = 1; !condition(); ++spins) {
    _mm_pause();
    if (spins % kSpinsPerLook == 0 && std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

int usable_processors() {
  cpu_set_t allowed;
  // It fails only if the machine has more than the set can hold.
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  int workers = threads - 1;
  // Half of those that did start, because their stacks may have taken all the memory that the work needs.
  while (!start(workers)) {
    workers = static_cast<int>(workers_.size()) / 2;
    stop();
  }
  if (workers < threads - 1)
    std::fprintf(stderr, "gkfuse: warning: the system cannot spare %d threads; using %d\n", threads, workers + 1);
}

ThreadPool::~ThreadPool() { stop(); }

bool ThreadPool::start(int workers) try {
  is_stopping_ = false;
  for (int thread = 1; thread <= workers; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  return true;
} catch (const std::exception&) {
  return false;
}

void ThreadPool::stop() {
  is_stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
  workers_.clear();
}

void ThreadPool::run(int32_t tasks, const Work& work) {
  shares_.deal(tasks, work);
  ++epoch_;
  epoch_.notify_all();
  shares_.take(0);
  // A worker that has not joined by now finds the run closed, so the caller never waits for one to wake up.
  ++epoch_;
  while (!spin_until([&] { return busy_workers_ == 0; })) std::this_thread::yield();
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = 0; !is_stopping_;) {
    if (!spin_until([&] { return epoch_ != seen; })) epoch_.wait(seen);
    seen = epoch_;
    if (seen % 2 == 0) continue;
    ++busy_workers_;
    if (epoch_ == seen) shares_.take(thread);
    --busy_workers_;
  }
}

}  // namespace gkfuse
