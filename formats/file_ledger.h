// Keeps one command's outputs off its inputs, and off each other.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <set>
#include <utility>

namespace gkfuse {

/// Knows a file by what it is, not by its spelling or the links that lead to it. Devices and pipes do not count.
class FileLedger {
 public:
  /// A file that does not exist is passed over.
  void add_input(const std::filesystem::path& path);
  /// Throws BadInput if the file is an input, or is already an output.
  void add_output(const std::filesystem::path& path);

 private:
  /// By device and inode.
  std::map<std::pair<dev_t, ino_t>, std::filesystem::path> inputs_;
  std::set<std::filesystem::path> outputs_;
};

}  // namespace gkfuse
