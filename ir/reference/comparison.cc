#include "ir/reference/comparison.h"

#include <cmath>

#include "ir/errors.h"

namespace gkfuse {
namespace {

Range around_recording(Range bound, Scalar recorded) {
  if (bound.is_exact()) return {recorded, recorded};
  const Real width = bound.width();
  // A correct recording adds nothing to the bound, and an unbounded or complex range has no width to move.
  if (bound.accepts(recorded)) return bound;
  if (!std::isfinite(width) || recorded.dtype == DType::kComplex64) return {recorded, recorded};
  return {Scalar::of(recorded.dtype, recorded.real() - width), Scalar::of(recorded.dtype, recorded.real() + width)};
}

std::string to_string(Range range) {
  return range.is_exact() ? to_string(range.low) : fmt::format("{} to {}", to_string(range.low), to_string(range.high));
}

}  // namespace

Comparison compare(const BoundedResults& reference, const NamedTensors& found, const NamedTensors& recorded) {
  Comparison comparison;
  for (const auto& [name, bounded] : reference) {
    const Tensor& tensor = found.at(name);
    ensure(tensor.type() == bounded.value.type(), "a result has the type that its graph declares");
    const auto recording = recorded.find(name);
    comparison.elements += tensor.size();
    for (int64_t i = 0; i < tensor.size(); ++i) {
      Range range = bounded.range(i);
      if (!range.is_exact() && range.is_anything()) ++comparison.unchecked;
      if (recording != recorded.end()) range = around_recording(range, recording->second.at(i));
      if (range.accepts(tensor.at(i)) || comparison.mismatches++ > 0) continue;
      comparison.problem = fmt::format("{}[{}] is {}, expected {}", name, i, to_string(tensor.at(i)), to_string(range));
    }
  }
  return comparison;
}

}  // namespace gkfuse
