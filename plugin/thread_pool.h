// Shares the tasks of one stage among threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "ir/memory.h"

namespace gkfuse {

/// Each thread starts on its own contiguous share, so that it meets the data that it left in its cache, and then helps
/// with the others' shares. The caller is thread 0. One `run` at a time.
class ThreadPool {
 public:
  using Work = std::function<void(int thread, int32_t first_task, int32_t task_count)>;

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  /// Returns when every task has run. `work` must not throw.
  void run(int32_t tasks, const Work& work);

 private:
  struct alignas(kCacheLineBytes) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void serve(int thread);
  void take_tasks(int thread);

  std::vector<Share> shares_;
  const Work* work_ = nullptr;
  int64_t chunk_ = 1;
  /// Odd while a run is open for workers to join.
  alignas(kCacheLineBytes) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<bool> is_stopping_ = false;
  alignas(kCacheLineBytes) std::atomic<int> busy_workers_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace gkfuse
