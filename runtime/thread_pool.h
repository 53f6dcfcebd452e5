// Workers for callers that bring none.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "runtime/workers.h"

namespace gkfuse {

/// Those that this process may run on, which in a container or a batch job are fewer than the machine's.
int usable_processors();

/// Threads of our own. The caller is thread 0. One `run` at a time. If the system cannot start them all, those
/// that there are take the others' shares.
class ThreadPool : public Workers {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  int size() const override { return shares_.size(); }
  void run(int32_t tasks, const Work& work) override;

 private:
  bool start(int workers);
  void stop();
  void serve(int thread);

  TaskShares shares_;
  /// Odd while a run is open for workers to join.
  alignas(kCacheLineBytes) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<bool> is_stopping_ = false;
  alignas(kCacheLineBytes) std::atomic<int> busy_workers_ = 0;
  std::vector<std::jthread> workers_;
};

}  // namespace gkfuse
