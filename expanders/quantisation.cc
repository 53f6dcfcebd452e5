// The operators of quantisation-aware training.
#include <cmath>

#include "expanders/composites.h"
#include "expanders/formula.h"

namespace gkfuse {
namespace {

constexpr Attr<bool> kSymmetric{"symmetric"};
constexpr Attr<bool> kNarrowRange{"narrow_range"};
constexpr Attr<int64_t> kBits{"num_bits"};
constexpr Attr<int64_t> kChannelAxis{"channel_axis"};

/// Beyond this, float32 cannot tell the levels apart.
constexpr int64_t kMostBits = 24;

/// Evenly spaced levels, shifted so that 0 is one of them.
struct Levels {
  Value step;
  Value lowest;
  Value highest;
};

Levels levels_of(const Attributes& attrs, Value low, Value high) {
  if (attrs[kBits] < 2 || attrs[kBits] > kMostBits)
    throw BadInput("expected 'num_bits' from 2 to {}, found {}", kMostBits, attrs[kBits]);
  const double first = attrs[kNarrowRange] ? 1 : 0;
  const double last = std::exp2(attrs[kBits]) - 1;
  low = reshape(low, {});
  high = reshape(high, {});
  if (attrs[kSymmetric]) {
    high = maximum(-low, high);
    low = -high;
  }
  const Value step = (high - low) / (last - first);
  const Value zero = keep_where(!equal(step, 0), floor(minimum(maximum(first - low / step, first), last) + 0.5));
  return {step, (first - zero) * step, (last - zero) * step};
}

Value fake_quantise(const Attributes& attrs, Value x, Value low, Value high) {
  const auto [step, lowest, highest] = levels_of(attrs, low, high);
  return keep_where(!equal(step, 0), floor((clamp(x, lowest, highest) - lowest) / step + 0.5) * step + lowest);
}

Value fake_quantise_gradient(const Attributes& attrs, Value dy, Value x, Value low, Value high) {
  const Levels levels = levels_of(attrs, low, high);
  return keep_where(both(x >= levels.lowest, x <= levels.highest), dy);
}

Values correction_gradient(const Attributes& attrs, Value dy, Value x, Value batch, Value running) {
  require_shape(dy, x.shape(), "dout");
  const size_t axis = normalize_axis(attrs[kChannelAxis], x.rank());
  Shape line(x.rank() - axis, 1);
  line[0] = x.shape()[axis];
  batch = as_vector(batch);
  running = as_vector(running);
  require_shape(batch, {line[0]}, "batch_std");
  require_shape(running, {line[0]}, "running_std");
  return {dy * reshape(batch / running, line), reshape(sum_to_shape(dy * x, line), {line[0]}) / running};
}

}  // namespace

std::vector<OpDef> quantisation_ops() {
  const std::vector<AttrDef> levels = {kSymmetric.or_else(false), kNarrowRange.or_else(false), kBits.or_else(8)};
  return {
      {.name = "FakeQuantPerLayer",
       .operands = {"x", "min", "max"},
       .attrs = levels,
       .formula = formula(fake_quantise),
       .note = "Ties round up. A range of no width gives 0."},
      {.name = "FakeQuantPerLayerGrad",
       .operands = {"dy", "x", "min", "max"},
       .attrs = levels,
       .formula = formula(fake_quantise_gradient)},
      {.name = "CorrectionMulGrad",
       .operands = {"dout", "x", "batch_std", "running_std"},
       .attrs = {kChannelAxis.or_else(0)},
       .formula = formula(correction_gradient),
       .note = "The second result is the gradient of `batch_std`, summed for each channel."},
  };
}

}  // namespace gkfuse
