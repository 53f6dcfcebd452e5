#include "formats/extent_ties.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/errors.h"

namespace gkfuse {
namespace {

using Types = std::vector<TensorType>;

/// The search is exponential, so it gives up after this many tries and lines the operands up as broadcasting does.
constexpr int kMaxTries = 2000;
constexpr int kMaxSearchedTies = 3;

bool takes(const OpDef& op, const Types& operands, const Attributes& attrs) {
  try {
    infer_types(op, operands, attrs);
  } catch (const BadInput&) {
    return false;
  } catch (const Unsupported&) {
    return true;
  }
  return true;
}

Types tied(Types operands, const Tie& tie) {
  for (TensorType& type : operands) type.shape = substitute(std::move(type.shape), {tie});
  return operands;
}

/// The ties between extents of different operands that lie `offset` axes apart, counted from the end.
std::vector<Tie> candidates(const Types& operands, ptrdiff_t offset) {
  std::vector<Tie> found;
  for (const TensorType& a : operands) {
    for (const TensorType& b : operands) {
      for (ptrdiff_t axis = 0; axis < std::ssize(a.shape) && &a != &b; ++axis) {
        const ptrdiff_t other = axis + offset + std::ssize(b.shape) - std::ssize(a.shape);
        if (other < 0 || other >= std::ssize(b.shape) || b.shape[other] == 1) continue;
        if (std::optional<Tie> tie = tie_of(a.shape[axis], b.shape[other])) found.push_back(*std::move(tie));
      }
    }
  }
  return found;
}

class Search {
 public:
  Search(const OpDef& op, const Attributes& attrs) : op_(op), attrs_(attrs) {}

  bool find(const Types& operands, int count, std::vector<Tie>& ties) {
    if (count == 0) return tries_++ < kMaxTries && takes(op_, operands, attrs_);
    for (const ptrdiff_t offset : {0, -1, 1}) {
      for (const Tie& tie : candidates(operands, offset)) {
        if (tries_ >= kMaxTries) return false;
        ties.push_back(tie);
        if (find(tied(operands, tie), count - 1, ties)) return true;
        ties.pop_back();
      }
    }
    return false;
  }

 private:
  const OpDef& op_;
  const Attributes& attrs_;
  int tries_ = 0;
};

}  // namespace

std::optional<Tie> tie_of(const Extent& extent, const Extent& other) {
  const std::optional<std::string> symbol = extent.as_symbol();
  if (!symbol || other.substitute({{*symbol, 0}}) != other) return std::nullopt;
  return Tie(*symbol, other);
}

std::vector<Tie> ties_needed(const OpDef& op, std::vector<TensorType> operands, const Attributes& attrs) {
  std::vector<Tie> ties;
  Search search(op, attrs);
  const bool only_broadcasts = op.basic && is_elementwise(*op.basic);
  for (int count = 0; count <= kMaxSearchedTies && !only_broadcasts; ++count) {
    if (search.find(operands, count, ties)) return ties;
  }
  for (std::vector<Tie> open; !(open = candidates(operands, 0)).empty();) {
    operands = tied(std::move(operands), ties.emplace_back(open[0]));
  }
  return takes(op, operands, attrs) ? ties : std::vector<Tie>{};
}

}  // namespace gkfuse
