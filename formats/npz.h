// NumPy's archives of arrays, compressed or not.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct zip;

namespace gkfuse {

/// Throws BadInput.
class Npz {
 public:
  explicit Npz(const std::filesystem::path& path);

  std::vector<std::string> names() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }
  /// The npy file of one array.
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  /// By the name of an array. Of two with one name the later counts, as in NumPy.
  std::map<std::string, uint64_t> entries_;
};

}  // namespace gkfuse
