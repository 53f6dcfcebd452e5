// The length of an axis, which need not be known yet.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace gkfuse {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

class Extent;
using Bindings = std::map<std::string, Extent>;

/// A sum of products of integers and symbols, such as `2*batch*length + 1`. Symbols are never negative.
class Extent {
 public:
  /// A symbol, or a quotient that is rounded up. Only schedules make quotients, to count their blocks.
  struct Factor {
    std::string name;
    int64_t divisor = 0;
    std::shared_ptr<const Extent> dividend = {};

    auto operator<=>(const Factor& other) const {
      return std::tie(name, divisor) <=> std::tie(other.name, other.divisor);
    }
    bool operator==(const Factor& other) const { return name == other.name && divisor == other.divisor; }
  };

  /// Each product of factors, in sorted order, with its coefficient. The empty product is the constant term.
  using Polynomial = std::map<std::vector<Factor>, int64_t>;

  Extent(int64_t number = 0) : number_(number) {}  // NOLINT(google-explicit-constructor): a number is an extent.
  explicit Extent(Polynomial polynomial);
  static Extent symbol(const std::string& name);

  bool is_static() const { return !symbolic_; }
  /// Throws Unsupported for a symbolic extent.
  int64_t value() const;
  /// The value, with a typical number for each symbol. For cost estimates only.
  int64_t estimate() const;
  /// The name, if this is a lone symbol.
  std::optional<std::string> as_symbol() const;
  Polynomial polynomial() const;
  /// Appends the symbols that `names` lacks.
  void collect_symbols(std::vector<std::string>& names) const;

  /// Builds it anew from parts of another type, which has + and *.
  template <typename Number, typename Symbol, typename Quotient>
  auto fold(Number number, Symbol symbol, Quotient quotient) const -> decltype(number(0)) {
    if (!symbolic_) return number(number_);
    std::optional<decltype(number(0))> sum;
    for (const auto& [factors, coefficient] : *symbolic_) {
      auto product = number(coefficient);
      for (const Factor& factor : factors) {
        product = product * (factor.dividend ? quotient(factor.dividend->fold(number, symbol, quotient), factor.divisor)
                                             : symbol(factor.name));
      }
      sum = sum ? *sum + product : product;
    }
    return *sum;
  }

  /// True only if it is at least 0 whatever the symbols are.
  bool is_never_negative() const;
  /// True only for a number below 0.
  bool is_negative_number() const { return !symbolic_ && number_ < 0; }
  /// The quotient, if the division is exact whatever the symbols are.
  std::optional<Extent> divided_by(const Extent& divisor) const;
  Extent substitute(const Bindings& bindings) const;
  /// The value, where `bindings` has a number for each symbol.
  int64_t value_with(const Bindings& bindings) const;

  /// These throw BadInput on overflow.
  friend Extent operator+(const Extent& a, const Extent& b) {
    int64_t number = 0;
    return a.symbolic_ || b.symbolic_ || __builtin_add_overflow(a.number_, b.number_, &number) ? sum(a, b) : number;
  }
  friend Extent operator*(const Extent& a, const Extent& b) {
    int64_t number = 0;
    return a.symbolic_ || b.symbolic_ || __builtin_mul_overflow(a.number_, b.number_, &number) ? product(a, b) : number;
  }
  friend Extent operator-(const Extent& a, const Extent& b) { return a + b * -1; }
  friend bool operator==(const Extent& a, const Extent& b) {
    return a.symbolic_ && b.symbolic_ ? *a.symbolic_ == *b.symbolic_
                                      : a.symbolic_ == b.symbolic_ && a.number_ == b.number_;
  }

 private:
  static Extent sum(const Extent& a, const Extent& b);
  static Extent product(const Extent& a, const Extent& b);

  // Nearly all extents are plain numbers, which must stay cheap.
  int64_t number_ = 0;
  std::shared_ptr<const Polynomial> symbolic_;
};

Extent ceil_div(const Extent& extent, int64_t divisor);

std::string to_string(const Extent& extent);

}  // namespace gkfuse
