// Splits the text of users' operators into tokens.
#pragma once

#include <string_view>
#include <vector>

namespace gkfuse {

struct Token {
  enum class Kind : uint8_t { kWord, kNumber, kString, kSign, kEndOfLine, kEndOfText };

  Kind kind;
  /// A part of the whole text. A string has its quotes.
  std::string_view text;
  size_t line;
  /// Whether it stands at the very start of its line.
  bool is_leftmost = false;
};

/// Drops comments, empty lines and the ends of lines within brackets. Throws BadInput.
std::vector<Token> split_tokens(std::string_view text);

}  // namespace gkfuse
