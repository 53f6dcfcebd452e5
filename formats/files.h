// Whole files in and out.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/descriptor.h"
#include "formats/file_ledger.h"
#include "formats/interrupts.h"
#include "ir/limits.h"

namespace gkfuse {

/// Throws BadInput with the system's reason.
std::string read_file(const std::filesystem::path& path, const Limit& size = limit::kTensor);

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// The absolute path of the file that a write to `path` makes or replaces, past any links. Throws BadInput.
std::filesystem::path destination_of(const std::filesystem::path& path);

/// Files that appear together, each one whole, or not at all. A read-only file is not replaced. Throws BadInput, naming
/// the file.
class FileBatch {
 public:
  /// Each file is entered in `ledger`, which may refuse it.
  explicit FileBatch(FileLedger* ledger = nullptr) : ledger_(ledger) {}
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// Writes `parts` to a temporary file beside `path`, creating the folder. Without `permissions`, a file keeps those
  /// that it had.
  void add(const std::filesystem::path& path, const std::vector<std::string_view>& parts,
           std::optional<std::filesystem::perms> permissions = std::nullopt);
  void commit();

 private:
  struct Pending {
    std::filesystem::path target;
    /// Open while the file has no name, so that it vanishes with the process, however that ends.
    Descriptor file;
    std::filesystem::path temporary = {};
  };

  std::filesystem::path temporary_name(const std::filesystem::path& target);

  FileLedger* ledger_;
  /// From the first temporary name on.
  std::optional<InterruptHold> hold_;
  std::vector<Pending> pending_;
};

void write_file(const std::filesystem::path& path, std::string_view content, FileLedger* ledger = nullptr);

/// A new folder among the temporary files. Throws std::system_error.
std::filesystem::path make_reproducer_folder();

/// Percent-encodes every character outside [A-Za-z0-9_.-], so that a name cannot leave its folder.
std::string encode_file_name(std::string_view name);

}  // namespace gkfuse
