// Whole files in and out.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ir/limits.h"

namespace gkfuse {

/// Throws BadInput with the system's reason.
std::string read_file(const std::filesystem::path& path, const Limit& size = limit::kTensor);

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// Files that appear together, each one whole, or not at all. Throws BadInput, naming the file.
class FileBatch {
 public:
  FileBatch() = default;
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// Writes `parts` to a temporary file beside `path`, creating the folder.
  void add(const std::filesystem::path& path, const std::vector<std::string_view>& parts);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary;
    std::filesystem::path target;
  };
  std::vector<Pending> pending_;
};

void write_file(const std::filesystem::path& path, std::string_view content);

/// A new folder among the temporary files. Throws std::system_error.
std::filesystem::path make_reproducer_folder();

/// Percent-encodes every character outside [A-Za-z0-9_.-], so that a name cannot leave its folder.
std::string encode_file_name(std::string_view name);

}  // namespace gkfuse
