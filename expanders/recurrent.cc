// A recurrent layer, written out step by step.
#include "expanders/composites.h"
#include "expanders/formula.h"
#include "ir/limits.h"

namespace gkfuse {
namespace {

constexpr int64_t kGates = 4;

Values lstm(Value x, Value h, Value c, Value weights) {
  require_rank(x, 3, "x");
  require_rank(h, 3, "h");
  const int64_t steps = x.shape()[0].value();
  const Extent batch = x.shape()[1];
  const Extent inputs = x.shape()[2];
  const Extent width = h.shape()[2];
  const Shape state = {1, batch, width};
  require_shape(h, state, "h");
  require_shape(c, state, "c");
  limit::kOperators.check(steps);
  if (steps == 0) throw BadInput("expected at least one step");

  const Extent rows = width * kGates;
  const Extent count = element_count(weights.shape());
  const bool has_bias = count == rows * (inputs + width + 1);
  if (!has_bias && count != rows * (inputs + width))
    throw BadInput("{} weights do not fit the layer", to_string(count));
  const auto matrix = [&](const Extent& first_column, const Extent& columns) {
    return transposed(
        reshape(part_along(reshape(weights, {count}), 0, rows * first_column, rows * columns), {rows, columns}));
  };
  Value from_inputs = contract(x, matrix(0, inputs));
  if (has_bias) from_inputs = from_inputs + matrix(inputs + width, 1);
  const Value recurrent = matrix(inputs, width);
  Values outputs;
  for (int64_t step = 0; step < steps; ++step) {
    const Value sums = part_along(from_inputs, 0, step, 1) + contract(h, recurrent);
    const auto gate = [&](int64_t number) { return part_along(sums, 2, width * number, width); };
    c = sigmoid(gate(1)) * c + sigmoid(gate(0)) * tanh(gate(2));
    h = outputs.emplace_back(sigmoid(gate(3)) * tanh(c));
  }
  return {concat(outputs, 0), h, c};
}

}  // namespace

std::vector<OpDef> recurrent_ops() {
  return {
      {.name = "LSTM",
       .operands = {"x", "h", "c", "weights"},
       .formula = formula(lstm),
       .note = "One layer in one direction, over a static number of steps. The weights are those of x, those of h, and "
               "perhaps a bias, each with the input, forget, cell and output gates."},
  };
}

}  // namespace gkfuse
