// What formulas share.
#pragma once

#include <functional>
#include <utility>

#include "ir/errors.h"
#include "ir/notation.h"

namespace gkfuse {

inline constexpr Attr<std::string> kFormat{"format", "data_format"};
inline constexpr Attr<bool> kChecksIndices{"check_indices"};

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
inline Value equal(Value a, ValueOrNumber auto b) { return binary(Op::kEqual, a, b); }
inline Value floor(Value x) { return unary(Op::kFloor, x); }
inline Value tanh(Value x) { return unary(Op::kTanh, x); }
/// exp(x) - 1, in a form that does not cancel near 0.
inline Value expm1(Value x) { return tanh(x * 0.5) * (exp(x) + 1); }
inline Value clamp(Value x, Value low, Value high) { return minimum(maximum(x, low), high); }
inline Value operator!(Value x) { return unary(Op::kLogicalNot, x); }

/// Throws BadInput unless `x` has `shape`.
void require_shape(Value x, const Shape& shape, std::string_view operand);

void require_rank(Value x, size_t rank, std::string_view operand);
void require_indices(Value x);
int64_t positive(const Attributes& attrs, const Attr<int64_t>& key);

/// By `format`, which is such as "NCHW" or "NDHWC".
bool has_channels_last(const Attributes& attrs);

Shape joined(std::initializer_list<Shape> shapes);
/// The shape of x, with another length along one axis.
Shape resized(Value x, size_t axis, const Extent& length);

/// The same indices, which fail the run unless they lie in [low, high), if `check_indices` is set.
Value checked(const Attributes& attrs, Value indices, const Extent& low, const Extent& high);
/// Each element's column less its row.
Value above_diagonal(Value x);

/// The diagonal of each square that the last axis, of `side * side` elements, holds row by row.
Value diagonal(Value flat, int64_t side);

/// Whether each index names the class, along a new `axis` of `depth` classes.
Value is_class(Value indices, size_t axis, const Extent& depth);

/// Where `x` has its maximum over `axes`, or a NaN, which counts as greater.
Value is_greatest(Value x, const Ints& axes);

/// The least of `places` over `axes` at which the condition holds.
Value first_place(Value condition, Value places, const Ints& axes);

/// A negative padding takes elements away.
Value pad_or_crop(Value x, Ints head, Ints tail);

/// `length` elements along one axis, `step` apart.
Value part_along(Value x, size_t axis, const Extent& begin, const Extent& length, int64_t step = 1);

/// Swaps the last two axes.
Value transposed(Value x);

/// The matrix product. Half-precision operands give float32.
Value contract(Value a, Value b);

/// `x` as it was before the formula got it widened. Ascend's cube unit is fastest on that.
Value unwidened(Value x);

/// A per-channel operand as a vector. NC1HWC0 holds one as [1, C, 1, 1].
Value as_vector(Value x);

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
