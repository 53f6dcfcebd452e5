// NumPy's array files.
#pragma once

#include <filesystem>
#include <string_view>

#include "formats/files.h"
#include "ir/tensor.h"

namespace gkfuse {

/// Reads any header version, either byte order, and C or Fortran order. Throws BadInput unless the elements are
/// `dtype`. bfloat16 is its bits, as uint16.
Tensor parse_npy(std::string_view bytes, DType dtype);

void add_npy(FileBatch& batch, const std::filesystem::path& path, const Tensor& tensor);

}  // namespace gkfuse
