// Tells someone at a terminal what is taking so long.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

namespace gkfuse {

/// Once it has lived for two seconds, it shows a line such as "compiling 88 kernels: 40%, 3 s" on standard error, if
/// that is a terminal. The line goes with it. Of several that are so old, the youngest shows.
class Progress {
 public:
  /// With a total of 0 it shows only the time.
  explicit Progress(std::string activity, int64_t total = 0);

  /// From any thread.
  void advance(int64_t steps) { done_ += steps; }

 private:
  void show_until(const std::stop_token& stop) const;

  const std::string activity_;
  const int64_t total_;
  std::atomic<int64_t> done_ = 0;
  std::jthread display_;
};

template <typename Work>
auto with_progress(std::string activity, Work work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace gkfuse
