// The threads among which a stage's tasks are shared.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "ir/memory.h"

namespace gkfuse {

class Workers {
 public:
  using Work = std::function<void(int thread, int32_t first_task, int32_t task_count)>;

  virtual ~Workers() = default;

  virtual int size() const = 0;
  /// Returns when every task has run. `work` must not throw.
  virtual void run(int32_t tasks, const Work& work) = 0;
};

/// Each thread starts on its own contiguous share, so that it meets the data that it left in its cache, and then helps
/// with the others' shares.
class TaskShares {
 public:
  explicit TaskShares(int threads) : shares_(threads) {}

  int size() const { return static_cast<int>(shares_.size()); }
  /// `work` must outlive the calls of `take`.
  void deal(int32_t tasks, const Workers::Work& work);
  /// Runs tasks until none is left.
  void take(int thread);

 private:
  struct alignas(kCacheLineBytes) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  std::vector<Share> shares_;
  const Workers::Work* work_ = nullptr;
  int64_t chunk_ = 1;
};

}  // namespace gkfuse
