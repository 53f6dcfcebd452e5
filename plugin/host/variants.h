// The programs that a region needs for the shapes that it meets.
//
// Nearly always there is one, whose extents are symbols. Another is compiled where an extent that was taken to equal
// another turns out to be a 1 that broadcasts, and a static one where a tensor turns out to be empty.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "plugin/sized_program.h"
#include "plugin/specialize.h"

namespace gkfuse {

/// Safe to share among threads.
class Variants {
 public:
  using Compile = std::function<std::shared_ptr<const Program>(Graph source)>;

  /// `first` was compiled from `source`. `declared` has -1 for each extent that may vary.
  Variants(Graph source, std::shared_ptr<const Program> first, InputShapes declared, Compile compile);

  bool is_dynamic() const;
  /// Throws BadInput if the operators cannot take these shapes.
  std::shared_ptr<const SizedProgram> sized_for(const InputShapes& shapes) const;

 private:
  struct Variant {
    Graph source;
    std::shared_ptr<const Program> program;
  };

  std::shared_ptr<const SizedProgram> choose(const InputShapes& shapes) const;
  /// Null unless the variant suits the shapes.
  std::shared_ptr<const SizedProgram> try_variant(Variant& variant, const InputShapes& shapes) const;
  /// The declared shapes, with a 1 for each extent that broadcasts.
  InputShapes pattern_for(const InputShapes& shapes) const;
  Variant& variant_for(const InputShapes& pattern) const;

  const InputShapes declared_;
  const Compile compile_;
  mutable std::mutex mutex_;
  mutable Variant first_;
  mutable std::map<InputShapes, Variant> others_;
  mutable std::map<InputShapes, std::shared_ptr<const SizedProgram>> recent_;
};

}  // namespace gkfuse
