// The options that a host sets by name.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace gkfuse {

/// gkfuse.h says what each means.
struct HostOptions {
  std::filesystem::path dump_dir;
  std::filesystem::path capture_dir;
  int check = 0;
  std::set<std::string> disabled_operators;
  std::set<std::string> disabled_passes;
  int threads = 0;
  std::optional<int> max_kernels;
  bool fast_math = false;
  bool profiles = false;
  bool exports_for_ascend = false;

  /// Throws BadInput.
  void set(std::string_view name, std::string_view value);

  /// How many of the threads that are on offer may be used.
  int limit_threads(int offered) const { return std::max(threads == 0 ? offered : std::min(offered, threads), 1); }
};

}  // namespace gkfuse
