#include "formats/formulas/syntax.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/formulas/tokens.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

using Kind = Expression::Kind;

/// Of operators within one statement. It bounds the recursion here and in the evaluation.
constexpr int kMostParts = 500;

/// On the scale of `level_of`. The sign is that of `-x` and `~x`.
constexpr int kNotLevel = 3;
constexpr int kComparisonLevel = 4;
constexpr int kSignLevel = 9;

/// How tightly an operator binds, as in Python, or 0.
int level_of(std::string_view sign) {
  static const std::map<std::string_view, int> levels = {
      {"or", 1}, {"and", 2}, {"is", 4}, {"==", 4}, {"!=", 4}, {"<", 4},  {"<=", 4}, {">", 4}, {">=", 4}, {"|", 5},
      {"&", 6},  {"+", 7},   {"-", 7},  {"*", 8},  {"/", 8},  {"//", 8}, {"%", 8},  {"@", 8}, {"**", 10}};
  return levels.contains(sign) ? levels.at(sign) : 0;
}

std::string unquoted(std::string_view text) {
  const size_t quotes = text.size() >= 6 && text.starts_with(std::string(3, text[0])) ? 3 : 1;
  std::string plain;
  for (size_t at = quotes; at < text.size() - quotes; ++at) plain += text[text[at] == '\\' ? ++at : at];
  return plain;
}

Expression operation(std::string_view sign, std::vector<Expression> parts) {
  return {Kind::kOperator, std::string(sign), std::move(parts)};
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(split_tokens(text)) {}

  std::vector<Definition> parse() {
    std::vector<Definition> definitions;
    while (peek().kind != Token::Kind::kEndOfText) definitions.push_back(definition());
    return definitions;
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

  bool accept(std::string_view text) {
    const bool is_there = peek().text == text;
    next_ += is_there ? 1 : 0;
    return is_there;
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    const std::string found = peek().text.empty() ? "the end of the line" : fmt::format("'{}'", peek().text);
    throw BadInput("line {}: expected {}, found {}", peek().line, wanted, found);
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail(fmt::format("'{}'", text));
  }

  std::string take(Token::Kind kind, std::string_view wanted) {
    if (peek().kind != kind) fail(wanted);
    return std::string(tokens_[next_++].text);
  }

  std::string word() { return take(Token::Kind::kWord, "a name"); }
  void end_line() { take(Token::Kind::kEndOfLine, "the end of the line"); }

  /// Calls `item` for each of a list's, up to the closing bracket.
  template <typename Each>
  void items_until(std::string_view bracket, Each item) {
    while (!accept(bracket)) {
      item();
      if (peek().text != bracket && !accept(",")) fail(fmt::format("',' or '{}'", bracket));
    }
  }

  Definition definition() {
    Definition result{.line = peek().line};
    const char* start = peek().text.data();
    while (accept("@")) {
      if (accept("stepwise")) {
        result.is_stepwise = true;
      } else if (accept("basic_division")) {
        result.has_basic_division = true;
      } else {
        fail("'stepwise' or 'basic_division'");
      }
      end_line();
    }
    expect("def");
    result.name = word();
    expect("(");
    bool is_attribute = false;
    parts_ = 0;
    items_until(")", [&] {
      const bool has_star = !is_attribute && accept("*");
      if (!has_star || peek().kind == Token::Kind::kWord) {
        Parameter parameter{.name = word(), .is_repeated = has_star};
        if (accept(":")) parameter.annotation = word();
        if (accept("=")) parameter.fallback = expression();
        (is_attribute ? result.attributes : result.operands).push_back(std::move(parameter));
      }
      is_attribute = is_attribute || has_star;
    });
    expect(":");
    end_line();
    if (peek().kind == Token::Kind::kString) {
      result.note = unquoted(tokens_[next_++].text);
      end_line();
    }
    while (!peek().is_leftmost) result.body.push_back(statement());
    result.text = std::string(start, tokens_[next_ - 1].text.data()) + '\n';
    return result;
  }

  FormulaStatement statement() {
    parts_ = 0;
    FormulaStatement result{.line = peek().line};
    if (accept("assert")) {
      result.kind = FormulaStatement::Kind::kAssert;
      result.condition = expression();
      result.value = accept(",") ? expression() : Expression{.literal = {std::string("an assertion fails")}};
    } else if (peek().text == "if" || peek().text == "return") {
      result.kind = FormulaStatement::Kind::kReturn;
      if (accept("if")) {
        result.condition = expression();
        expect(":");
        if (peek().kind == Token::Kind::kEndOfLine) end_line();
      }
      expect("return");
      if (peek().kind != Token::Kind::kEndOfLine) result.value = expressions();
    } else {
      assignment(result);
    }
    end_line();
    return result;
  }

  void assignment(FormulaStatement& result) {
    do {
      result.targets.push_back(word());
    } while (accept(","));
    for (const std::string_view sign : {"+=", "-=", "*=", "/=", "//=", "%="}) {
      if (result.targets.size() > 1 || !accept(sign)) continue;
      result.value = operation(sign.substr(0, sign.size() - 1), {{Kind::kName, result.targets[0]}, expression()});
      return;
    }
    expect("=");
    result.value = expressions();
  }

  /// One, or a list without brackets.
  Expression expressions() {
    Expression list{Kind::kList, "", {expression()}};
    if (peek().text != ",") return std::move(list.parts[0]);
    while (accept(",") && peek().text != ")") list.parts.push_back(expression());
    return list;
  }

  void count_part() {
    if (++parts_ > kMostParts) throw BadInput("line {}: the statement has over {} parts", peek().line, kMostParts);
  }

  /// Of operators that bind at least so tightly.
  Expression expression(int least = 1) {
    count_part();
    Expression left = prefixed();
    for (int last = 0; level_of(peek().text) >= least;) {
      std::string_view sign = tokens_[next_++].text;
      const int level = level_of(sign);
      if (level == kComparisonLevel && last == level)
        throw BadInput("line {}: join comparisons with 'and' or '&'", peek().line);
      last = level;
      if (sign == "is") sign = accept("not") ? "!=" : "==";
      Expression right = expression(sign == "**" ? kSignLevel : level + 1);
      left = operation(sign, {std::move(left), std::move(right)});
    }
    return left;
  }

  Expression prefixed() {
    const std::string_view sign = peek().text;
    if (accept("not")) return operation(sign, {expression(kNotLevel)});
    if (accept("-") || accept("~")) return operation(sign, {expression(kSignLevel)});
    Expression result = primary();
    while (accept("[")) {
      count_part();
      result = operation("[]", {std::move(result), peek().text == ":" ? Expression{} : expression()});
      if (accept(":")) {
        result.name = "[:]";
        result.parts.push_back(peek().text == "]" ? Expression{} : expression());
      }
      expect("]");
    }
    return result;
  }

  Expression primary() {
    if (peek().kind == Token::Kind::kString) return {.literal = {unquoted(tokens_[next_++].text)}};
    if (peek().kind == Token::Kind::kNumber) return {.literal = number()};
    if (peek().text == "True" || peek().text == "False") return {.literal = {word() == "True"}};
    if (peek().text == "inf" || peek().text == "nan")
      return {.literal = {word() == "inf" ? double{INFINITY} : double{NAN}}};
    if (accept("None")) return {};
    Expression result{Kind::kList};
    if (accept("[")) {
      items_until("]", [&] { result.parts.push_back(expression()); });
    } else if (accept("(")) {
      if (peek().text != ")") result = expressions();
      expect(")");
    } else {
      result = {Kind::kName, take(Token::Kind::kWord, "a value")};
      if (accept("(")) arguments(result);
    }
    return result;
  }

  void arguments(Expression& call) {
    call.kind = Kind::kCall;
    items_until(")", [&] {
      if (peek(1).text == "=" || !call.keywords.empty()) {
        call.keywords.push_back(word());
        expect("=");
      }
      call.parts.push_back(expression());
    });
  }

  Item number() {
    const std::string_view text = peek().text;
    const auto reads_as = [&](auto& value) {
      const std::from_chars_result read = std::from_chars(text.begin(), text.end(), value);
      return read.ec == std::errc() && read.ptr == text.end() && accept(text);
    };
    if (int64_t integer = 0; reads_as(integer)) return {Extent(integer)};
    if (double real = 0; reads_as(real)) return {real};
    fail("a number");
  }

  const std::vector<Token> tokens_;
  size_t next_ = 0;
  int parts_ = 0;
};

}  // namespace

std::vector<Definition> parse_definitions(std::string_view text) { return Parser(text).parse(); }

}  // namespace gkfuse
