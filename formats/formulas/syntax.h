// The syntax of users' operators, which is a small part of Python's. docs/custom-operators.md describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialects/item.h"

namespace gkfuse {

struct Expression {
  enum class Kind : uint8_t {
    kLiteral,
    kName,
    kList,
    /// `name` is the function. The last parts are the arguments that `keywords` names.
    kCall,
    /// `name` is its sign or word. "[]" indexes, and "[:]" slices.
    kOperator,
  };

  Kind kind = Kind::kLiteral;
  std::string name = {};
  std::vector<Expression> parts = {};
  std::vector<std::string> keywords = {};
  Item literal = {};
};

struct FormulaStatement {
  enum class Kind : uint8_t { kAssign, kAssert, kReturn };

  Kind kind = Kind::kAssign;
  size_t line = 0;
  std::vector<std::string> targets = {};
  /// What must hold, or when to return.
  Expression condition = {.literal = {true}};
  /// For an assertion, its message.
  Expression value = {};
};

struct Parameter {
  std::string name;
  std::string annotation = {};
  std::optional<Expression> fallback = {};
  bool is_repeated = false;
};

struct Definition {
  std::string name;
  size_t line = 0;
  std::string text;
  std::string note;
  bool is_stepwise = false;
  /// `/`, `//` and `%` are RealDiv, FloorDiv and FloorMod.
  bool has_basic_division = false;
  std::vector<Parameter> operands;
  std::vector<Parameter> attributes;
  std::vector<FormulaStatement> body;
};

/// Throws BadInput, with the line.
std::vector<Definition> parse_definitions(std::string_view text);

}  // namespace gkfuse
