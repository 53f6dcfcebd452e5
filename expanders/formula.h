// What formulas share.
#pragma once

#include <functional>
#include <utility>

#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {

/// Adapts a function of Values, with the Attributes first if it needs them, that returns a Value or Values.
template <typename Result, typename... Operands>
Formula formula(Result (*function)(const Attributes&, Operands...)) {
  return [function](const Values& operands, const Attributes& attrs) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return Values{function(attrs, operands[kIndex]...)};
    }
    (std::index_sequence_for<Operands...>{});
  };
}

template <typename Result, typename... Operands>
Formula formula(Result (*function)(Value, Operands...)) {
  return [function](const Values& operands, const Attributes&) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) { return Values{function(operands[kIndex]...)}; }
    (std::index_sequence_for<Value, Operands...>{});
  };
}

/// Throws BadInput unless `x` has `shape`.
void require_shape(Value x, const Shape& shape, std::string_view operand);

/// The mean over `axes`, which stay with extent 1.
Value mean(Value x, const Ints& axes);

/// Sums `x` over the axes along which `shape` was broadcast to it.
Value sum_to_shape(Value x, const Shape& shape);

/// The logarithm of the softmax over `axes`, and the softmax itself. Neither overflows.
struct SoftmaxParts {
  Value logarithm;
  Value probability;
};
SoftmaxParts softmax_parts(Value x, const Ints& axes);

}  // namespace gkfuse
