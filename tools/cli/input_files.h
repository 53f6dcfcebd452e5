// The arrays that `--inputs` gives: a folder of npy files, or an npz file.
#pragma once

#include <optional>

#include "formats/npz.h"
#include "ir/tensor.h"
#include "tools/cli/commands.h"

namespace gkfuse {

Path npy_path(const Path& folder, const std::string& tensor);

/// People save an array under its own name, as well as under the encoded one. Throws BadInput.
class InputFiles {
 public:
  explicit InputFiles(Path path);

  std::vector<std::string> names() const;
  /// One of `names`, if the array is there.
  std::optional<std::string> find(const std::string& input) const;
  /// The file that holds the array, or would.
  Path file_of(const std::string& input) const;
  Tensor read(const std::string& input, DType dtype) const;

 private:
  Path path_;
  std::optional<Npz> archive_;
};

}  // namespace gkfuse
