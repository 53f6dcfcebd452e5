#include "tools/cli/input_files.h"

#include "formats/files.h"
#include "formats/npy.h"
#include "ir/errors.h"

namespace gkfuse {

Path npy_path(const Path& folder, const std::string& tensor) { return folder / (encode_file_name(tensor) + ".npy"); }

InputFiles::InputFiles(Path path) : path_(std::move(path)) {
  in_context(path_.string(), [&] {
    std::error_code error;
    const std::filesystem::file_status found = status(path_, error);
    if (error) throw BadInput("cannot read the inputs: {}", error.message());
    if (!is_directory(found) && !is_regular_file(found)) throw BadInput("expected a folder or an npz file");
    if (is_regular_file(found)) archive_.emplace(path_);
  });
}

std::vector<std::string> InputFiles::names() const {
  if (archive_) return archive_->names();
  std::vector<std::string> all;
  std::error_code unreadable;
  for (const Path& file : std::filesystem::directory_iterator(path_, unreadable)) {
    if (file.extension() == ".npy") all.push_back(file.stem());
  }
  return all;
}

std::optional<std::string> InputFiles::find(const std::string& input) const {
  const auto is_there = [&](const std::string& name) {
    if (archive_) return archive_->contains(name);
    std::error_code unreadable;
    const bool is_file_name = name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
    return is_file_name && exists(path_ / (name + ".npy"), unreadable);
  };
  for (const std::string& name : {encode_file_name(input), input}) {
    if (is_there(name)) return name;
  }
  return std::nullopt;
}

Path InputFiles::file_of(const std::string& input) const {
  return archive_ ? path_ : path_ / (find(input).value_or(encode_file_name(input)) + ".npy");
}

Tensor InputFiles::read(const std::string& input, DType dtype) const {
  return parse_npy(archive_ ? archive_->read(find(input).value_or(input)) : read_file(file_of(input)), dtype);
}

}  // namespace gkfuse
