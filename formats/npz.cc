#include "formats/npz.h"

#include <unzip.h>

#include <array>
#include <memory>

#include "ir/errors.h"
#include "ir/limits.h"

namespace gkfuse {

std::optional<std::string> read_from_npz(const std::filesystem::path& archive, const std::string& name) {
  constexpr int kCaseSensitive = 1;
  const std::unique_ptr<void, decltype(&unzClose)> zip(unzOpen64(archive.c_str()), unzClose);
  if (zip == nullptr) throw BadInput("this is not an npz file");
  if (unzLocateFile(zip.get(), (name + ".npy").c_str(), kCaseSensitive) != UNZ_OK) return std::nullopt;
  std::string content;
  std::array<char, 1 << 16> chunk{};
  int status = unzOpenCurrentFile(zip.get());
  while (status >= 0 && (status = unzReadCurrentFile(zip.get(), chunk.data(), chunk.size())) > 0) {
    limit::kTensor.check(std::ssize(content.append(chunk.data(), status)));
  }
  // Closing is what tests the checksum.
  if (status < 0 || unzCloseCurrentFile(zip.get()) != UNZ_OK) throw BadInput("the npz file is damaged");
  return content;
}

}  // namespace gkfuse
