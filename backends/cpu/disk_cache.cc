// An entry is a checksum and an object, renamed into place. The entries are spread over shelves, each with its share of
// the space, so that making room means listing only a few of them.
#include "backends/cpu/disk_cache.h"

#include <link.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <span>
#include <vector>

#include "formats/files.h"
#include "ir/errors.h"

/// The linker's name for the ELF header of the program or library that holds this code.
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace gkfuse {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultMegabytes = 256;
constexpr int64_t kShelves = 64;

/// The linker's notes, among which is its hash of the whole build.
std::string build_id() {
  const auto* image = reinterpret_cast<const char*>(&__ehdr_start);
  std::string notes;
  for (const ElfW(Phdr) & segment :
       std::span(reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start.e_phoff), __ehdr_start.e_phnum)) {
    if (segment.p_type == PT_NOTE) notes.append(image + segment.p_offset, segment.p_filesz);
  }
  return notes;
}

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// It covers the name too, so that an entry under another's name counts as corrupt.
std::string checksum(const fs::path& entry, std::string_view object) {
  return digest(entry.filename().string() + digest(object));
}

/// Removes what was used least lately, which in time is also any file that a killed writer left.
void make_room(const fs::path& shelf, int64_t max_bytes) {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> entries;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(shelf)) {
    const auto bytes = static_cast<int64_t>(entry.file_size(gone));
    if (!gone) entries.emplace_back(entry.last_write_time(gone), bytes, entry.path());
  }
  std::ranges::sort(entries, std::greater());
  for (const auto& [time, bytes, path] : entries) {
    if ((max_bytes -= bytes) < 0) fs::remove(path, gone);
  }
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

DiskCache DiskCache::of_user() {
  int32_t megabytes = kDefaultMegabytes;
  if (const std::string_view text = variable("GKFUSE_CACHE_MB"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
    if (error != std::errc() || end != text.end() || megabytes < 0) {
      throw BadInput("GKFUSE_CACHE_MB: expected a whole number of 0 or more, found '{}'", text);
    }
  }
  for (const auto& [name, rest] :
       {std::pair("GKFUSE_CACHE_DIR", ""), {"XDG_CACHE_HOME", "gkfuse"}, {"HOME", ".cache/gkfuse"}}) {
    if (!variable(name).empty()) return {fs::absolute(variable(name)) / rest, int64_t{megabytes} << 20};
  }
  return {};
}

fs::path DiskCache::path_of(std::string_view key) const {
  const std::string name = digest(build_id().append(key));
  return folder_ / fmt::format("kernels-{:02}", std::stoi(name.substr(0, 2), nullptr, 16) % kShelves) / name;
}

std::optional<std::string> DiskCache::read(std::string_view key) const try {
  if (max_bytes_ == 0) return std::nullopt;
  const fs::path entry = path_of(key);
  const std::string content = read_file(entry);
  const size_t start = std::min(content.size(), digest("").size());
  std::string object = content.substr(start);
  if (content.substr(0, start) != checksum(entry, object)) return std::nullopt;
  std::error_code read_only;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), read_only);
  return object;
} catch (const BadInput&) {
  return std::nullopt;
}

void DiskCache::write(std::string_view key, std::string_view object) const try {
  if (max_bytes_ == 0) return;
  const fs::path entry = path_of(key);
  // What is read from there will be run.
  if (fs::create_directories(entry.parent_path())) fs::permissions(entry.parent_path(), fs::perms::owner_all);
  write_file(entry, checksum(entry, object).append(object));
  make_room(entry.parent_path(), max_bytes_ / kShelves);
} catch (const std::runtime_error&) {
  return;
}

}  // namespace gkfuse
