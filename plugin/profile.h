// Where the time of runs on the CPU goes, kernel by kernel.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/peaks.h"
#include "backends/cpu/run.h"

namespace gkfuse {

/// Totals over all the runs of one kernel.
struct KernelTime {
  std::shared_ptr<const Kernel> kernel;
  CallSite site;
  int64_t runs = 0;
  double seconds = 0;
  /// What it touches of its operands and results.
  double bytes = 0;
  /// Two for each multiplication of its products.
  double operations = 0;
  /// "memory" or "FMA": the peak that it comes nearer to. Data that stays in a cache can pass that of memory.
  std::string_view limit = {};
  double share_of_peak = 0;
  /// Of one run. Unlike the mean, it does not show a slow first run, or a thread that lost its core.
  double median_seconds = 0;
};

/// Safe to share among threads.
class Profile {
 public:
  /// Times the launches of runs on so many threads. It must not outlive the profile.
  Watcher watcher(int threads);

  /// The slowest first, by their medians. The first call for a number of threads measures the machine's peaks.
  std::vector<KernelTime> kernels() const;
  /// In Chrome's trace format, which Perfetto opens. It has the first million launches.
  std::string trace() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    KernelTime time;
    int threads = 1;
    /// Of the latest run, and the bytes and operations that they mean.
    std::optional<Bindings> sizes;
    std::pair<double, double> work;
  };

  struct Event {
    const Entry* entry;
    int64_t caller;
    Clock::time_point start;
    Clock::duration length;
  };

  mutable std::mutex mutex_;
  std::map<const Kernel*, Entry> entries_;
  std::vector<Event> events_;
  /// By the number of threads.
  mutable std::map<int, Peaks> peaks_;
};

/// The slowest kernels, and one line for the rest.
std::string to_table(const std::vector<KernelTime>& kernels);
std::string to_json(const std::vector<KernelTime>& kernels);

}  // namespace gkfuse
