#include "formats/npz.h"

#include <zip.h>

#include <array>

#include "ir/errors.h"
#include "ir/limits.h"
#include "ir/printer.h"

namespace gkfuse {
namespace {

constexpr std::string_view kExtension = ".npy";

}  // namespace

Npz::Npz(const std::filesystem::path& path) : archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
  if (archive_ == nullptr) throw BadInput("this is not an npz file that can be read");
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* file = zip_get_name(archive_.get(), index, 0);
    const std::string_view name = file != nullptr ? file : "";
    if (name.ends_with(kExtension)) entries_[std::string(name.substr(0, name.size() - kExtension.size()))] = index;
  }
}

std::vector<std::string> Npz::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& entry : entries_) all.push_back(entry.first);
  return all;
}

std::string Npz::read(const std::string& name) const {
  if (!contains(name)) throw BadInput("the archive has no array of that name; it has {}", some_of(names()));
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), entries_.at(name), 0),
                                                                zip_fclose);
  if (file == nullptr) throw BadInput("the array cannot be read: {}", zip_strerror(archive_.get()));
  std::string content;
  std::array<char, 1 << 16> chunk{};
  int64_t size = 0;
  while ((size = zip_fread(file.get(), chunk.data(), chunk.size())) > 0)
    limit::kTensor.check(std::ssize(content.append(chunk.data(), size)));
  if (size < 0) throw BadInput("the npz file is damaged: {}", zip_file_strerror(file.get()));
  return content;
}

}  // namespace gkfuse
