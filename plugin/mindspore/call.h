// One of MindSpore's nodes in plain terms, and what it means to gkfuse.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "gkfuse.h"

namespace gkfuse::adapter {

using Ints = std::vector<int64_t>;

struct Type {
  /// Null for anything but a tensor of a type and rank that gkfuse knows.
  const char* dtype = nullptr;
  Ints shape = {};

  gkfuse_type view() const { return {dtype, shape.data(), shape.size()}; }
};

struct Operand {
  gkfuse_value id;
  Type type;
};

using Operands = std::vector<Operand>;

struct Unknown {};
struct None {};

/// Booleans, enumerations and types are integers.
using Argument = std::variant<Unknown, None, int64_t, double, Ints, std::string, Operand, Operands>;

struct Call {
  std::string op;
  /// Without the monads.
  std::vector<Argument> arguments;
  std::map<std::string, Argument> attributes;
  std::vector<Type> results;
};

/// An operator of gkfuse's table.
struct Translation {
  using Attributes = std::map<std::string, std::variant<int64_t, double, Ints, std::string>>;

  std::string op;
  Operands operands;
  Attributes attributes = {};
  /// Why MindSpore runs it all the same, if it does.
  std::string kept = {};
};

/// Says why a node stays with MindSpore.
struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gkfuse::adapter
