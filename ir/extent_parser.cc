#include "ir/extent_parser.h"

#include <algorithm>
#include <charconv>

#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr std::string_view kSeparators = " \t,+-*/()[]$";
constexpr Limit kBrackets{100, "brackets within each other"};

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Shape shape() {
    const bool is_bracketed = takes('[');
    Shape extents;
    while (!is_at_end() && !rest_.starts_with(']')) {
      extents.push_back(sum(0));
      if (!takes(',')) break;
    }
    if (is_bracketed != takes(']') || !is_at_end()) fail("a comma or the end");
    return extents;
  }

 private:
  Extent sum(int depth) {
    kBrackets.check(depth);
    Extent total = product(depth);
    for (bool adds = false; (adds = takes('+')) || takes('-');) total = total + product(depth) * (adds ? 1 : -1);
    return total;
  }

  Extent product(int depth) {
    Extent total = 1;
    do {
      if (takes('-')) total = total * -1;
      total = total * factor(depth);
    } while (takes('*'));
    return total;
  }

  Extent factor(int depth) {
    if (takes('(')) {
      Extent inner = sum(depth + 1);
      if (!takes(')')) fail("')'");
      return inner;
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(kSeparators));
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    if (word.empty() || (end != word.begin() && (end != word.end() || error != std::errc())))
      fail("an integer or a name");
    rest_.remove_prefix(word.size());
    return end == word.end() ? Extent(number) : Extent::symbol(std::string(word));
  }

  bool is_at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    return rest_.empty();
  }

  bool takes(char sign) {
    if (is_at_end() || rest_[0] != sign) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw BadInput("expected {}, found {}", expected, rest_.empty() ? "the end" : fmt::format("'{}'", rest_));
  }

  std::string_view rest_;
};

}  // namespace

Shape parse_shape(std::string_view text) {
  return in_context(fmt::format("the shape '{}'", text), [&] { return Parser(text).shape(); });
}

}  // namespace gkfuse
