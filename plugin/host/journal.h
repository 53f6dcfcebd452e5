// What a compiler has done so far, and its warnings. It outlives the compiler for as long as a region does.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "formats/saved/saved_graph.h"
#include "plugin/profile.h"

namespace gkfuse {

/// Safe to share among threads.
class Journal {
 public:
  using Sink = std::function<void(const std::string& warning)>;

  /// The host's operators of one name that met one fate.
  struct Tally {
    std::string op;
    /// Why they stay with the host; empty if they were fused.
    std::string reason;
    int64_t count = 0;
    /// What they read and write in one run of their graphs.
    int64_t bytes = 0;
    /// Of the first of them.
    CallSite site = {};
  };

  std::atomic<int64_t> graphs = 0;
  std::atomic<int64_t> regions = 0;
  std::atomic<int64_t> failed_regions = 0;
  std::atomic<int64_t> kernels = 0;
  std::atomic<int64_t> launches = 0;
  std::atomic<int64_t> checks = 0;
  std::atomic<int64_t> mismatches = 0;
  std::atomic<double> compile_seconds = 0;
  Profile profile;

  explicit Journal(Sink sink) : sink_(std::move(sink)) {}

  void count(const Tally& operators);
  /// For operators that were counted as fused, and then did not run so.
  void recount(const std::vector<Tally>& fused, const std::string& reason);
  /// The most bytes first.
  std::vector<Tally> tallies() const;
  CallSite site_of(const std::string& op, const std::string& reason) const;
  /// Throws BadInput for an unknown name.
  double statistic(std::string_view name) const;

  /// True the first time that it is asked about a subject.
  bool is_news(const std::string& subject);
  /// Says each thing once.
  void warn(const std::string& warning);
  /// Saves the case in `folder`, or in a new temporary one if that is empty, and adds where to the warning.
  void warn_with_reproducer(const std::string& warning, const Case& reproducer, std::filesystem::path folder);

 private:
  Sink sink_;
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Tally> tallies_;
  std::set<std::string> subjects_;
};

}  // namespace gkfuse
