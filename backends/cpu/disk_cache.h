// Object files that outlast the process. Any number of processes may share the folder, and need no lock.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gkfuse {

/// 128 bits in hexadecimal, which differ for any two texts that gkfuse will meet.
std::string digest(std::string_view bytes);

/// Nothing that goes wrong in the folder is an error: it only costs a compilation.
class DiskCache {
 public:
  /// Keeps nothing.
  DiskCache() = default;
  DiskCache(std::filesystem::path folder, int64_t max_bytes) : folder_(std::move(folder)), max_bytes_(max_bytes) {}
  /// As GKFUSE_CACHE_DIR and GKFUSE_CACHE_MB say. Throws BadInput.
  static DiskCache of_user();

  /// Only what this very build of gkfuse wrote under `key`, and only if it is whole and no other user can have
  /// changed it.
  std::optional<std::string> read(std::string_view key) const;
  void write(std::string_view key, std::string_view object) const;

 private:
  std::filesystem::path path_of(std::string_view key) const;

  std::filesystem::path folder_;
  int64_t max_bytes_ = 0;
};

}  // namespace gkfuse
