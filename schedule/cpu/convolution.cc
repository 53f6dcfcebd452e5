// Products of which one operand is an image that is read through sliding windows: convolutions and their gradients.
//
// The image is the left operand. A task copies its part of it once, with the padding, and the register tile finds each
// window there. Vectors run along the filters, or in a depthwise convolution along the channels, so neither the layout
// nor the stride matters to the innermost loop.
#include <algorithm>

#include "schedule/cpu/product.h"
#include "schedule/cpu/product_cost.h"

namespace gkfuse {
namespace {

/// The longest of the axes that both operands keep, if it fills half a vector.
AxisSet channel_axis(const Problem& problem, const Term& product, const MatmulSchedule& sides) {
  const LoopSpace& space = problem.space;
  AxisSet longest = 0;
  for (size_t axis = 0; axis < space.axes.size(); ++axis) {
    if (has_axis(product.axes & ~sides.rows, axis) && space.axes[axis].estimate() > space.points(longest))
      longest = axis_bit(axis);
  }
  return 2 * space.points(longest) >= product_lanes(problem.machine, product) ? longest : 0;
}

std::optional<MatmulSchedule> find_image(const Problem& problem, const Term& product) {
  if (!product.is_contraction || !is_float(product.dtype) || problem.stage) return std::nullopt;
  for (const size_t side : {0, 1}) {
    MatmulSchedule sides = with_left_operand(problem.space, product, side);
    sides.windows = find_windows(problem.space, sides.left_term(), sides.rows, product.reduced);
    sides.is_depthwise = sides.columns == 0;
    if (sides.is_depthwise) sides.columns = channel_axis(problem, product, sides);
    if (!sides.windows.empty() && sides.columns != 0) return sides;
  }
  return std::nullopt;
}

const Term* find_convolution(const Problem& problem) {
  const std::vector<Term>& terms = problem.space.terms;
  const auto found =
      std::ranges::find_if(terms, [&](const Term& term) { return find_image(problem, term).has_value(); });
  return found != terms.end() ? &*found : nullptr;
}

/// With a small image and large filters, it is faster to spell out the windows and to read the filters in place.
std::variant<Schedule, Reason> choose(const Problem& problem) {
  const Term& product = *find_convolution(problem);
  std::vector ways = {*find_image(problem, product)};
  if (!ways[0].is_depthwise) {
    const bool image_is_first = problem.space.terms[product.operands[0]].operands[0] == ways[0].left_term();
    ways.push_back(with_left_operand(problem.space, product, image_is_first ? 1 : 0));
  }
  return fastest_product(problem, product, ways);
}

}  // namespace

const Scheduler kConvolutionScheduler = {[](const Problem& problem) { return find_convolution(problem) != nullptr; },
                                         choose, product_cycles};

}  // namespace gkfuse
