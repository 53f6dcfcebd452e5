// An entry is a checksum and an object, renamed into place. The entries are spread over shelves, each with its share of
// the space, so that making room means listing only a few of them.
#include "backends/cpu/disk_cache.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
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

/// Opens what only this user and root can change, since what is read from there will be run. Each step of a path is
/// opened from the last and judged when it is open, so that nobody can swap it in between.
Descriptor open_private(int folder, const fs::path& name, int flags) {
  Descriptor opened(openat(folder, name.c_str(), flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat file = {};
  const bool is_private = opened && fstat(opened.get(), &file) == 0 && (file.st_uid == geteuid() || file.st_uid == 0) &&
                          (file.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::move(opened) : Descriptor();
}

Descriptor open_shelf(const fs::path& shelf) {
  const Descriptor folder = open_private(AT_FDCWD, shelf.parent_path(), O_DIRECTORY);
  return open_private(folder.get(), shelf.filename(), O_DIRECTORY | O_NOFOLLOW);
}

/// Makes it if need be. False, with one warning in a process, if it is there and others can write to it.
bool make_private_folder(const fs::path& folder) {
  mkdir(folder.c_str(), S_IRWXU);
  if (open_private(AT_FDCWD, folder, O_DIRECTORY)) return true;
  static std::atomic<bool> has_warned = false;
  if (fs::is_directory(folder) && !has_warned.exchange(true)) {
    fmt::print(stderr, "gkfuse: warning: kernels are not cached in {}, because another user can write to it\n",
               folder.string());
  }
  return false;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

DiskCache DiskCache::of_user() {
  int32_t megabytes = kDefaultMegabytes;
  if (const std::string_view text = variable("GKFUSE_CACHE_MB"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
    if (error != std::errc() || end != text.end() || megabytes < 0) {
      throw BadInput("GKFUSE_CACHE_MB: expected a whole number of 0 or more, found '{}'", text);
    }
  }
  const int64_t max_bytes = int64_t{megabytes} << 20;
  if (const fs::path chosen = variable("GKFUSE_CACHE_DIR"); !chosen.empty()) return {fs::absolute(chosen), max_bytes};
  for (const auto& [name, rest] : {std::pair("XDG_CACHE_HOME", "gkfuse"), {"HOME", ".cache/gkfuse"}}) {
    // A relative one would lead into whatever folder the process happens to run in.
    if (const fs::path base = variable(name); base.is_absolute()) return {base / rest, max_bytes};
  }
  return {};
}

fs::path DiskCache::path_of(std::string_view key) const {
  const std::string name = digest(build_id().append(key));
  return folder_ / fmt::format("kernels-{:02}", std::stoi(name.substr(0, 2), nullptr, 16) % kShelves) / name;
}

std::optional<std::string> DiskCache::read(std::string_view key) const {
  if (max_bytes_ == 0) return std::nullopt;
  const fs::path entry = path_of(key);
  const Descriptor file = open_private(open_shelf(entry.parent_path()).get(), entry.filename(), O_NOFOLLOW);
  struct stat facts = {};
  if (!file || fstat(file.get(), &facts) != 0) return std::nullopt;
  std::string content(facts.st_size, '\0');
  if (::read(file.get(), content.data(), content.size()) != facts.st_size) return std::nullopt;
  const size_t start = std::min(content.size(), digest("").size());
  std::string object = content.substr(start);
  if (content.substr(0, start) != checksum(entry, object)) return std::nullopt;
  std::error_code read_only;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), read_only);
  return object;
}

void DiskCache::write(std::string_view key, std::string_view object) const try {
  if (max_bytes_ == 0) return;
  const fs::path entry = path_of(key);
  const fs::path shelf = entry.parent_path();
  fs::create_directories(shelf.parent_path().parent_path());
  if (!make_private_folder(shelf.parent_path()) || !make_private_folder(shelf)) return;
  if (fs::is_symlink(entry)) fs::remove(entry);  // It would be written through.
  FileBatch batch;
  batch.add(entry, {checksum(entry, object), object}, fs::perms::owner_read | fs::perms::owner_write);
  batch.commit();
  make_room(shelf, max_bytes_ / kShelves);
} catch (const std::runtime_error&) {
  return;
}

}  // namespace gkfuse
