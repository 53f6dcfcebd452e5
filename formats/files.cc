#include "formats/files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "ir/errors.h"

namespace gkfuse {
namespace fs = std::filesystem;
namespace {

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
  static std::atomic<int64_t> files_begun = 0;
  pending_.push_back({target.parent_path() / fmt::format(".gkfuse-{}-{}.tmp", getpid(), files_begun++), target});
  write_parts(pending_.back().temporary, parts, path);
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
  return encoded;
}

}  // namespace gkfuse
