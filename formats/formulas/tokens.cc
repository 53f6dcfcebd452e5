#include "formats/formulas/tokens.h"

#include <algorithm>
#include <cctype>

#include "ir/errors.h"

namespace gkfuse {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Any byte beyond ASCII counts as a letter.
bool is_letter(char c) { return c == '_' || (c & 0x80) != 0 || std::isalpha(c) != 0; }

size_t string_length(std::string_view rest, size_t line) {
  const std::string_view quotes = rest.substr(0, rest.starts_with(std::string(3, rest[0])) ? 3 : 1);
  for (size_t end = quotes.size(); end < rest.size() && (rest[end] != '\n' || quotes.size() == 3); ++end) {
    if (rest.substr(end).starts_with(quotes)) return end + quotes.size();
    if (rest[end] == '\\') ++end;
  }
  throw BadInput("line {}: a string has no end", line);
}

Token first_token(std::string_view rest, size_t line) {
  if (rest[0] == '"' || rest[0] == '\'') return {Kind::kString, rest.substr(0, string_length(rest, line)), line};
  const bool is_number = is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]));
  const auto continues = [&](size_t at) {
    const bool is_exponent_sign = (rest[at] == '-' || rest[at] == '+') && std::tolower(rest[at - 1] & 0x7f) == 'e';
    return is_letter(rest[at]) || is_digit(rest[at]) || (is_number && (rest[at] == '.' || is_exponent_sign));
  };
  if (is_number || is_letter(rest[0])) {
    size_t end = 1;
    while (end < rest.size() && continues(end)) ++end;
    return {is_number ? Kind::kNumber : Kind::kWord, rest.substr(0, end), line};
  }
  for (const std::string_view sign : {"//=", "**", "//", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%="}) {
    if (rest.starts_with(sign)) return {Kind::kSign, rest.substr(0, sign.size()), line};
  }
  return {Kind::kSign, rest.substr(0, 1), line};
}

}  // namespace

std::vector<Token> split_tokens(std::string_view text) {
  std::vector<Token> tokens;
  size_t line = 1;
  int depth = 0;
  const auto end_line = [&](size_t at) {
    if (!tokens.empty() && tokens.back().kind != Kind::kEndOfLine)
      tokens.push_back({Kind::kEndOfLine, text.substr(at, 0), line});
  };
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '#') {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (c == '\n' || c == '\r' || c == ' ' || c == '\t') {
      if ((c == '\n' || c == '\r') && depth <= 0) end_line(at);
      line += c == '\n' || (c == '\r' && !text.substr(at).starts_with("\r\n")) ? 1 : 0;
      ++at;
    } else {
      Token& token = tokens.emplace_back(first_token(text.substr(at), line));
      token.is_leftmost = at == 0 || text[at - 1] == '\n' || text[at - 1] == '\r';
      depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
      line += std::ranges::count(token.text, '\n');
      at += token.text.size();
    }
  }
  end_line(text.size());
  tokens.push_back({Kind::kEndOfText, text.substr(text.size()), line, true});
  return tokens;
}

}  // namespace gkfuse
