#include "formats/file_ledger.h"

#include <sys/stat.h>

#include "formats/files.h"
#include "ir/errors.h"

namespace gkfuse {

void FileLedger::add_input(const std::filesystem::path& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) == 0) inputs_.try_emplace({file.st_dev, file.st_ino}, path);
}

void FileLedger::add_output(const std::filesystem::path& path) {
  const std::filesystem::path target = destination_of(path);
  if (struct stat file = {}; stat(target.c_str(), &file) == 0 || stat(path.c_str(), &file) == 0) {
    if (!S_ISREG(file.st_mode)) return;
    if (const auto input = inputs_.find({file.st_dev, file.st_ino}); input != inputs_.end())
      throw BadInput("cannot write {}: it would replace the input {}", path.string(), input->second.string());
  }
  if (!outputs_.insert(target).second) throw BadInput("cannot write {}: two outputs would go there", path.string());
}

}  // namespace gkfuse
