// Maps an object file into this process, with no linker. Halide hides its LLVM, so JITLink is not to be had, and its
// objects need only a handful of relocations.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace gkfuse {

class LoadedObject {
 public:
  /// `elf` is a relocatable x86-64 object that `generate_cpu_object` made.
  explicit LoadedObject(std::string_view elf);

  /// Valid for as long as this object, or a copy of it, lives.
  void* function(const std::string& name) const { return functions_.at(name); }

 private:
  std::shared_ptr<std::byte> image_;
  std::map<std::string, void*> functions_;
};

}  // namespace gkfuse
