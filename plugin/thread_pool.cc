#include "plugin/thread_pool.h"

#include <immintrin.h>

#include <algorithm>
#include <chrono>

#include "ir/type.h"

namespace gkfuse {
namespace {

/// Waking a sleeping thread takes tens of microseconds, which is longer than many kernels, so a worker spins first.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr int64_t kChunksPerShare = 8;

/// False if the time ran out first.
template <typename Condition>
bool spin_until(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (unsigned spins = 1; !condition(); ++spins) {
    _mm_pause();
    if (spins % 64 == 0 && std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
}

ThreadPool::~ThreadPool() {
  is_stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
}

void ThreadPool::run(int32_t tasks, const Work& work) {
  for (int thread = 0; thread < size(); ++thread) {
    shares_[thread].next.store(int64_t{tasks} * thread / size(), std::memory_order_relaxed);
    shares_[thread].end = int64_t{tasks} * (thread + 1) / size();
  }
  work_ = &work;
  chunk_ = ceil_div(tasks, size() * kChunksPerShare);
  ++epoch_;
  epoch_.notify_all();
  take_tasks(0);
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
    if (epoch_ == seen) take_tasks(thread);
    --busy_workers_;
  }
}

void ThreadPool::take_tasks(int thread) {
  for (int turn = 0; turn < size(); ++turn) {
    Share& share = shares_[(thread + turn) % size()];
    for (int64_t first = 0; (first = share.next.fetch_add(chunk_, std::memory_order_relaxed)) < share.end;) {
      (*work_)(thread, static_cast<int32_t>(first), static_cast<int32_t>(std::min(chunk_, share.end - first)));
    }
  }
}

}  // namespace gkfuse
