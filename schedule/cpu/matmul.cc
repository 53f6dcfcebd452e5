// Products of matrices, with elementwise work before and after. A task has one block of the result.
#include <algorithm>

#include "schedule/cpu/product.h"
#include "schedule/cpu/product_cost.h"

namespace gkfuse {
namespace {

const Term* find_product(const LoopSpace& space) {
  const auto found = std::ranges::find_if(space.terms, [&](const Term& term) { return is_matmul(space, term); });
  return found != space.terms.end() ? &*found : nullptr;
}

/// Adds the later products that have the same shape and the same right operand, as a layer's query, key and value do.
MatmulSchedule with_siblings(const LoopSpace& space, const Term& first, MatmulSchedule sides) {
  const std::vector<size_t> depths = reduction_depths(space);
  for (TermId id = sides.products[0].sums + 1; id < space.terms.size(); ++id) {
    const Term& term = space.terms[id];
    if (!is_matmul(space, term) || term.axes != first.axes || term.reduced != first.reduced || depths[id] != 1)
      continue;
    const size_t side = space.terms[term.operands[0]].operands[0] == sides.right_term ? 1 : 0;
    const MatmulSchedule other = with_left_operand(space, term, side);
    if (other.right_term == sides.right_term && other.rows == sides.rows && other.columns == sides.columns)
      sides.products.push_back(other.products[0]);
  }
  return sides;
}

/// Either operand can be the one that fills the vectors, except that the rows of a stage stay rows.
std::variant<Schedule, Reason> choose(const Problem& problem) {
  const Term& product = *find_product(problem.space);
  const auto way = [&](size_t side) {
    return with_siblings(problem.space, product, with_left_operand(problem.space, product, side));
  };
  std::vector ways = {way(0), way(1)};
  if (problem.stage && problem.stage->row_axis) ways = {ways[has_axis(ways[1].rows, *problem.stage->row_axis) ? 1 : 0]};
  return fastest_product(problem, product, ways);
}

}  // namespace

const Scheduler kMatmulScheduler = {[](const Problem& problem) { return find_product(problem.space) != nullptr; },
                                    choose, product_cycles};

}  // namespace gkfuse
