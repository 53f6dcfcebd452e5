// A call's arguments, as the rules of translation read them.
#pragma once

#include "call.h"

namespace gkfuse::adapter {

/// Reads a call's arguments by position. Each method throws Declined if the argument is of another kind.
class Arguments {
 public:
  /// Numbers that serve as operands become constants of `graph`.
  Arguments(const Call& call, gkfuse_graph* graph) : call_(call), graph_(graph) {}

  const std::string& op() const { return call_.op; }
  const Type& result() const { return call_.results.at(0); }

  bool is_none(size_t index) const { return std::holds_alternative<None>(at(index)); }
  /// A tensor, or else a number as a constant of the first tensor's type.
  Operand operator[](size_t index) const;
  Operands first(size_t count) const;
  Operands list(size_t index) const { return as<Operands>(at(index)); }
  int64_t integer(size_t index) const { return as<int64_t>(at(index)); }
  double real(size_t index) const { return real_of(at(index)); }
  /// None is an empty list, and an integer a list of one.
  Ints integers(size_t index) const;

  /// Older operators keep their settings on the primitive.
  int64_t integer(const std::string& name) const { return as<int64_t>(at(name)); }
  Ints integers(const std::string& name) const { return as<Ints>(at(name)); }
  double real(const std::string& name) const { return real_of(at(name)); }
  std::string text(const std::string& name) const { return as<std::string>(at(name)); }
  bool has_text(const std::string& name) const { return std::holds_alternative<std::string>(at(name)); }
  bool has(const std::string& name) const { return call_.attributes.count(name) != 0; }

  /// A constant of the first tensor's type, or of the result's if there is no tensor.
  Operand constant(const Argument& number) const;
  /// A constant of the result's type.
  Operand filler(size_t index) const;

 private:
  template <typename Kind>
  static const Kind& as(const Argument& argument) {
    if (const Kind* found = std::get_if<Kind>(&argument)) return *found;
    throw Declined("an argument is not known until it runs, or is of a kind that gkfuse does not take");
  }
  static double real_of(const Argument& number);

  const Argument& at(size_t index) const;
  const Argument& at(const std::string& name) const;
  Operand constant(const Argument& number, const char* dtype) const;

  const Call& call_;
  gkfuse_graph* graph_;
};

bool is_floating(const Type& type);

}  // namespace gkfuse::adapter
