#include "ir/extent_ties.h"

#include <algorithm>
#include <array>

#include "ir/builder.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

using Types = std::vector<TensorType>;
using Factor = Extent::Factor;

std::vector<std::string> symbols_of(const Extent& extent) {
  std::vector<std::string> symbols;
  extent.collect_symbols(symbols);
  return symbols;
}

/// The value of `symbol` at which `difference` is 0, if that is linear in it.
std::optional<Extent> solve(const Extent& difference, const std::string& symbol) {
  const Extent rest = difference.substitute({{symbol, 0}});
  const std::optional<Extent> slope = (difference - rest).divided_by(Extent::symbol(symbol));
  if (!slope || !slope->is_static() || *slope == 0) return std::nullopt;
  const std::optional<Extent> solution = rest.divided_by(*slope * -1);
  return solution && !solution->is_negative_number() ? solution : std::nullopt;
}

/// A sum is a plainer solution than a difference, and a name that a user gave is worth keeping.
std::optional<Tie> best_solution(const Extent& difference) {
  std::optional<Tie> best;
  const auto merit = [](const Tie& tie) {
    return std::pair(tie.second.is_never_negative(), tie.first.starts_with('$'));
  };
  for (const std::string& symbol : symbols_of(difference)) {
    const std::optional<Extent> solution = solve(difference, symbol);
    if (solution && (!best || merit({symbol, *solution}) >= merit(*best))) best.emplace(symbol, *solution);
  }
  return best;
}

/// Takes a slice's bound to lie inside its axis. Where it does not, the slice leaves its tensor, and the verifier
/// refuses it. The opposite guess could be wrong unnoticed.
Tie unclipped(const Factor& positive_part) { return {positive_part.name, *positive_part.operand}; }

constexpr int64_t kLongAxis = 4096;

Extent where_all_are(int64_t length, const Extent& extent) {
  Bindings bindings;
  for (const std::string& symbol : symbols_of(extent)) bindings[symbol] = length;
  return extent.substitute(bindings);
}

/// A slice finds out whether a bound counts from the end with a quotient that can only be 0 or 1.
bool is_sign(const Factor& factor) { return factor.divisor == limit::kTensor.most; }

/// The sign of a bound such as `n-1` or `-n` is the same whenever no tensor is empty. That of `n-m` is not.
std::optional<Tie> settled_sign(const Factor& sign) {
  const Extent usual = where_all_are(kLongAxis, Extent(sign));
  if (symbols_of(Extent(sign)).size() > 1 || where_all_are(1, Extent(sign)) != usual) return std::nullopt;
  return Tie(sign.name, usual);
}

/// A slice such as `x[:1]` is meant to broadcast, and does so unless x is empty.
std::optional<Tie> towards_one(const Extent& extent) {
  const std::vector<Factor> factors = extent.factors();
  const auto innermost =
      std::ranges::find(factors.rbegin(), factors.rend(), Factor::Kind::kPositivePart, &Factor::kind);
  if (innermost == factors.rend() || where_all_are(kLongAxis, extent) != 1 || where_all_are(2 * kLongAxis, extent) != 1)
    return std::nullopt;
  return unclipped(*innermost);
}

/// Of two products such as `a*b` and `c*d`, the factors usually match in the order in which they were named.
std::optional<Tie> paired_factors(const Extent& first, const Extent& second) {
  std::array sides = {symbols_of(first), symbols_of(second)};
  if (sides[0].size() != sides[1].size() || sides[0].empty()) return std::nullopt;
  for (std::vector<std::string>& side : sides)
    std::ranges::sort(side, {}, [](const std::string& name) { return std::pair(name.size(), name); });
  Bindings pairs;
  for (size_t i = 0; i < sides[0].size(); ++i) {
    if (sides[0][i] != sides[1][i]) pairs[sides[0][i]] = Extent::symbol(sides[1][i]);
  }
  if (pairs.empty() || first.substitute(pairs) != second) return std::nullopt;
  return *pairs.begin();
}

/// For extents such as `b*s` and `b*t`, or the lengths of two slices, which are equal in the usual case.
std::optional<Tie> likely_solution(const Extent& difference) {
  const auto solves = [&](const Tie& tie) { return difference.substitute({tie}) == 0; };
  std::vector<Factor> clipped = difference.factors();
  std::erase_if(clipped, [](const Factor& factor) { return factor.kind != Factor::Kind::kPositivePart; });
  const std::vector<std::string> symbols = symbols_of(difference);
  for (const std::string& symbol : symbols) {
    for (const std::string& other : symbols) {
      if (solves({symbol, Extent::symbol(other)})) return Tie(symbol, Extent::symbol(other));
    }
  }
  if (!clipped.empty()) return unclipped(clipped.back());
  // Such as `n*m` and `b*s*m`. A common factor tells nothing.
  for (const std::string& symbol : symbols) {
    if (const std::optional<Extent> rest = difference.divided_by(Extent::symbol(symbol)); rest && !rest->is_static()) {
      if (std::optional<Tie> tie = best_solution(*rest)) return tie;
      return likely_solution(*rest);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Tie> tie_of(const Extent& extent, const Extent& other) {
  for (const std::string& symbol : symbols_of(extent)) {
    if (const std::optional<Extent> solution = solve(extent - other, symbol)) return Tie(symbol, *solution);
  }
  return std::nullopt;
}

std::optional<Tie> tie_for(const UnequalShapes& unequal) {
  if (unequal.first.size() != unequal.second.size()) return std::nullopt;
  const auto [first, second] = std::ranges::mismatch(unequal.first, unequal.second);
  if (first == unequal.first.end()) return std::nullopt;
  const std::vector<Factor> factors = (*first - *second).factors();
  if (const auto sign = std::ranges::find_if(factors, is_sign); sign != factors.end()) return settled_sign(*sign);
  for (const Extent& extent : {*first, *second}) {
    if (std::optional<Tie> tie = towards_one(extent)) return tie;
  }
  if (std::optional<Tie> tie = best_solution(*first - *second)) return tie;
  if (std::optional<Tie> tie = likely_solution(*first - *second)) return tie;
  return paired_factors(*first, *second);
}

Types tied(Types types, const std::vector<Tie>& ties) {
  for (const Tie& tie : ties) {
    for (TensorType& type : types) type.shape = substitute(std::move(type.shape), {tie});
  }
  return types;
}

std::vector<Tie> ties_needed(const OpDef& op, Types operands, Attributes attrs) {
  for (std::vector<Tie> ties;;) {
    try {
      infer_types(op, operands, attrs);
      return ties;
    } catch (const UnequalShapes& unequal) {
      const std::optional<Tie> tie = tie_for(unequal);
      if (!tie || tied(operands, {*tie}) == operands) return {};
      operands = tied(std::move(operands), {ties.emplace_back(*tie)});
      attrs.substitute({*tie});
    } catch (const BadInput&) {
      return {};
    } catch (const Unsupported&) {
      return ties;
    }
  }
}

}  // namespace gkfuse
