// The length of an axis, which need not be known yet.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gkfuse {

class Extent;
using Bindings = std::map<std::string, Extent>;

/// A sum of products of integers and symbols, such as `2*batch*length + 1`. Symbols are never negative.
class Extent {
 public:
  /// Each product of symbols, in sorted order, with its coefficient. The empty product is the constant term.
  using Polynomial = std::map<std::vector<std::string>, int64_t>;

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

  /// True only if it is at least 0 whatever the symbols are.
  bool is_never_negative() const;
  /// The quotient, if the division is exact whatever the symbols are.
  std::optional<Extent> divided_by(const Extent& divisor) const;
  Extent substitute(const Bindings& bindings) const;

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

std::string to_string(const Extent& extent);

}  // namespace gkfuse
