#include "formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "ir/errors.h"

namespace gkfuse {
namespace fs = std::filesystem;
namespace {

/// File systems take 255 bytes, and an extension follows.
constexpr size_t kLongestName = 251;
constexpr size_t kKeptOfLongName = 180;

/// Each unnamed file takes a descriptor, and a process may have as few as 256. The rest of a batch get names.
constexpr size_t kMostUnnamedFiles = 64;
/// An interrupt waits for at most one write of this size.
constexpr size_t kBytesPerWrite = size_t{8} << 20;
/// As many as Linux follows.
constexpr int kMostLinks = 40;

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const fs::path& path, const std::string& reason = last_error()) {
  throw BadInput("cannot write {}: {}", path.string(), reason);
}

void write_parts(const Descriptor& file, const std::vector<std::string_view>& parts, const fs::path& shown) {
  if (!file) fail_to_write(shown);
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      if (is_interrupted()) fail_to_write(shown, "interrupted");
      const ssize_t written = write(file.get(), rest.data(), std::min(rest.size(), kBytesPerWrite));
      if (written < 0 && errno != EINTR) fail_to_write(shown);
      if (written > 0) rest.remove_prefix(written);
    }
  }
}

/// A device, a pipe or our own standard output, which a renamed file would replace instead of reaching it.
std::optional<Descriptor> open_stream(const fs::path& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own = {};
    if (fstat(stream, &own) == 0 && own.st_dev == file.st_dev && own.st_ino == file.st_ino)
      return Descriptor(fcntl(stream, F_DUPFD_CLOEXEC, 0));
  }
  if (S_ISREG(file.st_mode)) return std::nullopt;
  return Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
}

/// Renaming does not ask the file that it replaces, and `access` lets root write anything.
bool is_read_only(const fs::path& file, fs::perms permissions) {
  using enum fs::perms;
  return (permissions & (owner_write | group_write | others_write)) == none || access(file.c_str(), W_OK) != 0;
}

std::string path_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// None if the file system has no such files, or if /proc is not there to name it later.
Descriptor open_unnamed(const fs::path& folder, mode_t mode) {
  Descriptor file(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  return file && access(path_of(file).c_str(), F_OK) == 0 ? std::move(file) : Descriptor();
}

}  // namespace

std::string read_file(const fs::path& path, const Limit& size) {
  std::ifstream stream(path, std::ios::binary);
  std::string content;
  std::error_code no_size;
  if (const auto bytes = fs::file_size(path, no_size); stream && !no_size) {
    size.check(static_cast<int64_t>(bytes));
    content.reserve(bytes);
  }
  std::array<char, 1 << 16> chunk{};
  while (stream) size.check(std::ssize(content.append(chunk.data(), stream.read(chunk.data(), chunk.size()).gcount())));
  if (!stream.eof()) throw BadInput("cannot read the file: {}", last_error());
  return content;
}

fs::path destination_of(const fs::path& path) {
  std::error_code error;
  std::error_code absent;
  fs::path target = fs::absolute(path, error);
  // `weakly_canonical` stops at a link to a file that is yet to be made, and at a folder that is, as in "new/../link".
  for (int links = 0; !error && links < kMostLinks; ++links) {
    const fs::path resolved = fs::weakly_canonical(target, error);
    const bool is_link = fs::is_symlink(resolved, absent);
    if (!error && !is_link && resolved == target) return target;
    if (!error) target = is_link ? resolved.parent_path() / fs::read_symlink(resolved, error) : resolved;
  }
  fail_to_write(path, error ? error.message() : "too many links lead to it");
}

FileBatch::~FileBatch() {
  std::error_code ignored;
  for (const Pending& pending : pending_) fs::remove(pending.temporary, ignored);
}

fs::path FileBatch::temporary_name(const fs::path& target) {
  if (!hold_) hold_.emplace();
  if (is_interrupted()) fail_to_write(target, "interrupted");
  // Not the process's id, which two containers that share a folder may both have.
  thread_local std::random_device random;
  return target.parent_path() / fmt::format(".gkfuse-{:x}-{:x}.tmp", random(), random());
}

void FileBatch::add(const fs::path& path, const std::vector<std::string_view>& parts,
                    std::optional<fs::perms> permissions) {
  if (ledger_ != nullptr) ledger_->add_output(path);
  if (const std::optional<Descriptor> stream = open_stream(path)) return write_parts(*stream, parts, path);
  const fs::path target = destination_of(path);
  std::error_code error;
  if (const fs::file_status earlier = fs::status(target, error); !error && !permissions) {
    if (is_read_only(target, earlier.permissions())) fail_to_write(path, "it is read-only");
    permissions = earlier.permissions();
  }
  if (fs::create_directories(target.parent_path(), error); error) fail_to_write(path, error.message());

  const mode_t mode = permissions ? static_cast<mode_t>(*permissions) : DEFFILEMODE;
  Pending& pending = pending_.emplace_back(Pending{target, Descriptor()});
  if (pending_.size() <= kMostUnnamedFiles) pending.file = open_unnamed(target.parent_path(), mode);
  if (!pending.file) {
    pending.temporary = temporary_name(target);
    pending.file = Descriptor(open(pending.temporary.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  }
  write_parts(pending.file, parts, path);
  if (permissions) fchmod(pending.file.get(), mode);  // The umask may have taken some away.
  if (!pending.temporary.empty() && !pending.file.close()) fail_to_write(path);
}

void FileBatch::commit() {
  // A link cannot replace a file, so each takes a temporary name first.
  for (Pending& pending : pending_) {
    if (!pending.file) continue;
    pending.temporary = temporary_name(pending.target);
    if (linkat(AT_FDCWD, path_of(pending.file).c_str(), AT_FDCWD, pending.temporary.c_str(), AT_SYMLINK_FOLLOW) != 0 ||
        !pending.file.close()) {
      fail_to_write(pending.target);
    }
  }
  for (const Pending& pending : pending_) {
    if (rename(pending.temporary.c_str(), pending.target.c_str()) != 0) fail_to_write(pending.target);
  }
  pending_.clear();
  hold_.reset();
}

void write_file(const fs::path& path, std::string_view content, FileLedger* ledger) {
  FileBatch batch(ledger);
  batch.add(path, {content});
  batch.commit();
}

std::filesystem::path make_reproducer_folder() {
  std::string folder = std::filesystem::temp_directory_path() / "gkfuse-reproducer-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), folder);
  return folder;
}

std::string encode_file_name(std::string_view name) {
  std::string encoded;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = (byte < 128 && std::isalnum(byte) != 0) || c == '_' || c == '.' || c == '-';
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  if (encoded.size() <= kLongestName) return encoded;
  return fmt::format("{}~{:016x}", encoded.substr(0, kKeptOfLongName), XXH3_64bits(name.data(), name.size()));
}

}  // namespace gkfuse
