#include "backends/extent_code.h"

#include <fmt/format.h>

namespace gkfuse {
namespace {

struct Expression {
  std::string text;

  Expression operator+(const Expression& other) const { return {text + " + " + other.text}; }
  Expression operator*(const Expression& other) const { return {text == "1" ? other.text : text + " * " + other.text}; }
};

/// The two formats get the dividend and the divisor, and the number that is to be at least 0.
std::string expression(const Extent& extent, const std::function<std::string(const std::string&)>& name_of,
                       std::string_view division, std::string_view clamp) {
  const auto number = [](int64_t value) { return Expression{std::to_string(value)}; };
  const auto symbol = [&](const std::string& name) { return Expression{name_of(name)}; };
  const auto quotient = [&](const Expression& dividend, int64_t divisor) {
    return Expression{
        fmt::format(fmt::runtime(division), fmt::format("({} + {})", dividend.text, divisor - 1), divisor)};
  };
  const auto positive_part = [&](const Expression& x) { return Expression{fmt::format(fmt::runtime(clamp), x.text)}; };
  return extent.fold(number, symbol, quotient, positive_part).text;
}

}  // namespace

std::string c_expression(const Extent& extent, const std::function<std::string(const std::string&)>& name_of) {
  return expression(extent, name_of, "({} / {})", "({0} > 0 ? {0} : 0)");
}

std::string python_expression(const Extent& extent, const std::function<std::string(const std::string&)>& name_of) {
  return expression(extent, name_of, "({} // {})", "max({}, 0)");
}

}  // namespace gkfuse
