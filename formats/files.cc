#include "formats/files.h"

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

std::string last_error() { return std::generic_category().message(errno); }

void write_parts(const fs::path& file, const std::vector<std::string_view>& parts, const fs::path& shown) {
  std::ofstream stream(file, std::ios::binary);
  for (const std::string_view part : parts) stream << part;
  stream.close();
  if (!stream) throw BadInput("cannot write {}: {}", shown.string(), last_error());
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

FileBatch::~FileBatch() {
  std::error_code ignored;
  for (const Pending& file : pending_) fs::remove(file.temporary, ignored);
}

void FileBatch::add(const fs::path& path, const std::vector<std::string_view>& parts) {
  std::error_code error;
  // Renaming would replace a device or a pipe, such as /dev/stdout, instead of writing to it.
  if (fs::exists(path, error) && !fs::is_regular_file(path, error)) return write_parts(path, parts, path);
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  if (!error) fs::create_directories(target.parent_path(), error);
  if (error) throw BadInput("cannot write {}: {}", path.string(), error.message());
  // Not the process's id, which two containers that share a folder may both have.
  thread_local std::random_device random;
  pending_.push_back({target.parent_path() / fmt::format(".gkfuse-{:x}-{:x}.tmp", random(), random()), target});
  write_parts(pending_.back().temporary, parts, path);
  if (const fs::file_status earlier = fs::status(target, error); !error)
    fs::permissions(pending_.back().temporary, earlier.permissions(), error);
}

void FileBatch::commit() {
  for (const Pending& file : pending_) {
    std::error_code error;
    fs::rename(file.temporary, file.target, error);
    if (error) throw BadInput("cannot write {}: {}", file.target.string(), error.message());
  }
  pending_.clear();
}

void write_file(const fs::path& path, std::string_view content) {
  FileBatch batch;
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
