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

/// Either operand can be the one that fills the vectors, except that the rows of a stage stay rows.
std::variant<Schedule, Reason> choose(const Problem& problem) {
  const Term& product = *find_product(problem.space);
  std::vector ways = {with_left_operand(problem.space, product, 0), with_left_operand(problem.space, product, 1)};
  if (problem.stage && problem.stage->row_axis) ways = {ways[has_axis(ways[1].rows, *problem.stage->row_axis) ? 1 : 0]};
  return fastest_product(problem, product, ways);
}

}  // namespace

const Scheduler kMatmulScheduler = {[](const Problem& problem) { return find_product(problem.space) != nullptr; },
                                    choose, product_cycles};

}  // namespace gkfuse
