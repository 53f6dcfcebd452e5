// NumPy's archives of arrays, compressed or not.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace gkfuse {

/// The npy file of one array, or nothing if the archive lacks it. Throws BadInput.
std::optional<std::string> read_from_npz(const std::filesystem::path& archive, const std::string& name);

}  // namespace gkfuse
