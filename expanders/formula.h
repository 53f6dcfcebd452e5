// What formulas share.
#pragma once

#include <functional>
#include <utility>

#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {

inline constexpr Attr<std::string> kFormat{"format", "data_format"};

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

inline Value minimum(Value a, ValueOrNumber auto b) { return binary(Op::kMinimum, a, b); }
inline Value both(Value a, Value b) { return binary(Op::kLogicalAnd, a, b); }
inline Value either(Value a, Value b) { return binary(Op::kLogicalOr, a, b); }
inline Value operator!(Value x) { return unary(Op::kLogicalNot, x); }

/// Throws BadInput unless `x` has `shape`.
void require_shape(Value x, const Shape& shape, std::string_view operand);

/// The shape of a per-channel vector that broadcasts against `x`. `format` is such as "NCHW".
Shape channel_shape(Value x, std::string_view format);

/// Files give a scalar the shape [1], which must not raise the rank of a result.
Value as_scalar(Value x);

/// A scalar of the type of `x` that holds `count`.
Value count_like(Value x, const Extent& count);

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
