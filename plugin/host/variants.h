// The programs that a region needs for the shapes that it meets.
//
// Nearly always there is one, whose extents are symbols. Another is compiled where an extent that was tied to another
// turns out to be a 1 that broadcasts, or where a tensor turns out to be empty. That one again serves all sizes of the
// other extents.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "backends/cpu/sized_program.h"
#include "dialects/imperative/functionalize.h"
#include "runtime/specialize.h"

namespace gkfuse {

/// Safe to share among threads.
class Variants {
 public:
  using Compile = std::function<std::shared_ptr<const CpuProgram>(Graph source)>;

  /// `first` is the program for the declared shapes, if that has been compiled.
  Variants(std::shared_ptr<const ImperativeGraph> source, bool trusts_expectations, Compile compile,
           std::shared_ptr<const CpuProgram> first = nullptr);

  /// With -1 for each extent that may vary.
  const InputShapes& declared() const { return declared_; }
  bool is_dynamic() const;
  /// Throws BadInput if the operators cannot take these shapes.
  std::shared_ptr<const SizedProgram> sized_for(const InputShapes& shapes) const;

 private:
  /// The source with some extents pinned.
  struct Form {
    Functional functional;
    Graph basic;
    std::vector<std::string> symbols;
  };

  void require_declared(const InputShapes& shapes) const;
  std::shared_ptr<const SizedProgram> choose(const InputShapes& shapes) const;
  /// Null unless the form gives every tensor the shape that it has in `exact`.
  std::shared_ptr<const SizedProgram> try_form(const InputShapes& pattern, const InputShapes& shapes,
                                               const Functional& exact) const;
  /// The declared shapes, with a 1 for each extent that broadcasts.
  InputShapes with_broadcasts_pinned(const InputShapes& shapes) const;
  const Form& form_for(const InputShapes& pattern) const;
  Functional functional_for(const InputShapes& pattern) const;

  const std::shared_ptr<const ImperativeGraph> source_;
  const bool trusts_expectations_;
  const Compile compile_;
  InputShapes declared_;
  mutable std::mutex mutex_;
  mutable std::map<InputShapes, Form> forms_;
  /// By the form's pattern, and by what was set to 0 in it.
  mutable std::map<std::pair<InputShapes, std::string>, std::shared_ptr<const CpuProgram>> programs_;
  mutable std::map<InputShapes, std::shared_ptr<const SizedProgram>> recent_;
};

}  // namespace gkfuse
