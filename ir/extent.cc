#include "ir/extent.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "ir/limits.h"

namespace gkfuse {
namespace {

/// What cost estimates take a symbol for: about a batch, or the length of a sequence.
constexpr double kTypicalSymbol = 128;

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw BadInput("the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw BadInput("the size {} * {} does not fit in 64 bits", a, b);
  return product;
}

/// An extent that is squared again and again would fill the memory.
void check_size(const Extent::Polynomial& polynomial) {
  int64_t factors = 0;
  for (const auto& term : polynomial) factors += std::ssize(term.first);
  limit::kFactors.check(factors);
}

using Kind = Extent::Factor::Kind;

Extent function_of(const Extent& operand, Kind kind, std::string name, int64_t divisor = 0) {
  limit::kFactors.check(std::ssize(operand.factors()));
  return Extent(Extent::Factor{std::move(name), kind, std::make_shared<const Extent>(operand), divisor});
}

Extent substitute_factor(const Extent::Factor& factor, const Bindings& bindings) {
  if (const auto bound = bindings.find(factor.name); bound != bindings.end()) return bound->second;
  if (!factor.operand) return Extent(factor);
  const Extent operand = factor.operand->substitute(bindings);
  return factor.kind == Kind::kQuotient ? ceil_div(operand, factor.divisor) : positive_part(operand);
}

}  // namespace

Extent::Extent(Polynomial polynomial) {
  std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
  check_size(polynomial);
  if (polynomial.empty()) return;
  if (polynomial.rbegin()->first.empty()) {
    number_ = polynomial.begin()->second;
  } else {
    symbolic_ = std::make_shared<const Polynomial>(std::move(polynomial));
  }
}

Extent Extent::symbol(const std::string& name) { return Extent(Factor{name}); }

int64_t Extent::value() const {
  if (symbolic_)
    throw Unsupported("the dynamic extent {} must be a known number here; give the input a static shape",
                      to_string(*this));
  return number_;
}

int64_t Extent::estimate() const {
  if (!symbolic_) return number_;
  const double typical = fold(
      [](int64_t number) { return static_cast<double>(number); }, [](const std::string&) { return kTypicalSymbol; },
      [](double dividend, int64_t divisor) { return std::ceil(dividend / static_cast<double>(divisor)); },
      [](double operand) { return std::fmax(operand, 0); });
  // No tensor is larger. `fmin` also takes the NaN of two infinite terms.
  const auto most = static_cast<double>(limit::kTensor.most);
  // A difference such as `n-m` would otherwise pass for an axis that is empty, or needs no loop.
  return static_cast<int64_t>(std::fmax(std::fmin(std::abs(typical), most), 2));
}

std::optional<std::string> Extent::as_symbol() const {
  if (!symbolic_ || symbolic_->size() != 1) return std::nullopt;
  const auto& [factors, coefficient] = *symbolic_->begin();
  return factors.size() == 1 && coefficient == 1 && !factors[0].operand ? std::optional(factors[0].name) : std::nullopt;
}

Extent::Polynomial Extent::polynomial() const { return symbolic_ ? *symbolic_ : Polynomial{{{}, number_}}; }

void Extent::collect_symbols(std::vector<std::string>& names) const {
  if (!symbolic_) return;
  for (const auto& term : *symbolic_) {
    for (const Factor& factor : term.first) {
      if (factor.operand) {
        factor.operand->collect_symbols(names);
      } else if (std::ranges::find(names, factor.name) == names.end()) {
        names.push_back(factor.name);
      }
    }
  }
}

std::vector<Extent::Factor> Extent::factors() const {
  std::vector<Factor> found;
  for (const auto& term : polynomial()) {
    for (const Factor& factor : term.first) {
      found.push_back(factor);
      if (factor.operand) std::ranges::copy(factor.operand->factors(), std::back_inserter(found));
    }
  }
  return found;
}

bool Extent::is_never_negative() const {
  return symbolic_ ? std::ranges::all_of(*symbolic_, [](const auto& term) { return term.second >= 0; }) : number_ >= 0;
}

std::optional<Extent> Extent::divided_by(const Extent& divisor) const {
  if (divisor == 0) return std::nullopt;
  if (divisor == -1) return *this * -1;  // The least int64 over -1 traps, where a product is checked.
  if (is_static() && divisor.is_static()) {
    return number_ % divisor.number_ == 0 ? std::optional<Extent>(number_ / divisor.number_) : std::nullopt;
  }
  if (*this == 0) return 0;
  if (*this == divisor) return 1;
  const Polynomial terms = divisor.polynomial();
  if (terms.size() != 1) return std::nullopt;
  const auto& [divisor_symbols, divisor_coefficient] = *terms.begin();
  Polynomial quotient;
  for (const auto& [symbols, coefficient] : polynomial()) {
    if (coefficient % divisor_coefficient != 0 || !std::ranges::includes(symbols, divisor_symbols)) return std::nullopt;
    std::vector<Factor> rest;
    std::ranges::set_difference(symbols, divisor_symbols, std::back_inserter(rest));
    quotient[rest] = coefficient / divisor_coefficient;
  }
  return Extent(std::move(quotient));
}

Extent Extent::substitute(const Bindings& bindings) const {
  const auto may_change = [&](const Factor& factor) { return factor.operand || bindings.contains(factor.name); };
  const auto has_such = [&](const auto& term) { return std::ranges::any_of(term.first, may_change); };
  if (!symbolic_ || std::ranges::none_of(*symbolic_, has_such)) return *this;
  Extent total = 0;
  for (const auto& [factors, coefficient] : *symbolic_) {
    Extent term = coefficient;
    for (const Factor& factor : factors) term = term * substitute_factor(factor, bindings);
    total = total + term;
  }
  return total;
}

int64_t Extent::value_with(const Bindings& bindings) const { return substitute(bindings).value(); }

Extent Extent::sum(const Extent& a, const Extent& b) {
  Extent::Polynomial sum = a.polynomial();
  for (const auto& [symbols, coefficient] : b.polynomial()) sum[symbols] = checked_sum(sum[symbols], coefficient);
  return Extent(std::move(sum));
}

Extent Extent::product(const Extent& a, const Extent& b) {
  Extent::Polynomial product;
  const Polynomial right_terms = b.polynomial();
  for (const auto& left : a.polynomial()) {
    for (const auto& right : right_terms) {
      std::vector<Factor> symbols;
      std::ranges::merge(left.first, right.first, std::back_inserter(symbols));
      product[symbols] = checked_sum(product[symbols], checked_product(left.second, right.second));
    }
    check_size(product);
  }
  return Extent(std::move(product));
}

Extent ceil_div(const Extent& extent, int64_t divisor) {
  if (extent.is_static()) return extent.value() / divisor + (extent.value() % divisor > 0 ? 1 : 0);
  if (std::optional<Extent> exact = extent.divided_by(divisor)) return *std::move(exact);
  return function_of(extent, Kind::kQuotient, fmt::format("ceil(({})/{})", to_string(extent), divisor), divisor);
}

Extent positive_part(const Extent& extent) {
  if (extent.is_never_negative()) return extent;
  if ((extent * -1).is_never_negative()) return 0;
  return function_of(extent, Kind::kPositivePart, fmt::format("max({},0)", to_string(extent)));
}

std::string to_string(const Extent& extent) {
  if (extent.is_static()) return std::to_string(extent.value());
  std::vector<std::string> terms;
  for (const auto& [symbols, coefficient] : extent.polynomial()) {
    std::vector<std::string> factors;
    if (coefficient != 1 || symbols.empty()) factors.push_back(std::to_string(coefficient));
    for (const Extent::Factor& factor : symbols) factors.push_back(factor.name);
    terms.insert(terms.begin(), fmt::to_string(fmt::join(factors, "*")));
  }
  std::string text;
  for (const std::string& term : terms) text += (text.empty() || term.starts_with('-') ? "" : "+") + term;
  return text;
}

}  // namespace gkfuse
