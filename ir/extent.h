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

/// A sum of products of integers and symbols, such as `2*batch*length + 1`. No factor is ever negative.
class Extent {
 public:
  /// A symbol, or a function of another extent, which is named by its formula.
  struct Factor {
    enum class Kind : uint8_t { kSymbol, kQuotient, kPositivePart };

    std::string name;
    Kind kind = Kind::kSymbol;
    std::shared_ptr<const Extent> operand = {};
    /// Of a quotient, which is rounded up.
    int64_t divisor = 0;

    auto operator<=>(const Factor& other) const { return std::tie(name, kind) <=> std::tie(other.name, other.kind); }
    bool operator==(const Factor& other) const { return name == other.name && kind == other.kind; }
  };

  /// Each product of factors, in sorted order, with its coefficient. The empty product is the constant term.
  using Polynomial = std::map<std::vector<Factor>, int64_t>;

  Extent(int64_t number = 0) : number_(number) {}  // NOLINT(google-explicit-constructor): a number is an extent.
  explicit Extent(Polynomial polynomial);
  explicit Extent(const Factor& factor) : Extent(Polynomial{{std::vector{factor}, 1}}) {}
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

  /// With those within other factors.
  std::vector<Factor> factors() const;
  /// Builds it anew from parts of another type, which has + and *.
  template <typename Number, typename Symbol, typename Quotient, typename PositivePart>
  auto fold(Number number, Symbol symbol, Quotient quotient, PositivePart positive_part) const -> decltype(number(0)) {
    if (!symbolic_) return number(number_);
    const auto of_factor = [&](const Factor& factor) -> decltype(number(0)) {
      if (!factor.operand) return symbol(factor.name);
      const auto operand = factor.operand->fold(number, symbol, quotient, positive_part);
      return factor.kind == Factor::Kind::kQuotient ? quotient(operand, factor.divisor) : positive_part(operand);
    };
    std::optional<decltype(number(0))> sum;
    for (const auto& [factors, coefficient] : *symbolic_) {
      auto product = number(coefficient);
      for (const Factor& factor : factors) product = product * of_factor(factor);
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
  /// Replaces factors by name.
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

/// `extent` must not be negative.
Extent ceil_div(const Extent& extent, int64_t divisor);
/// The greater of `extent` and 0.
Extent positive_part(const Extent& extent);
inline Extent least(const Extent& a, const Extent& b) { return a - positive_part(a - b); }

std::string to_string(const Extent& extent);

}  // namespace gkfuse
