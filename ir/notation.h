// Lets a formula over Values read like mathematics. A plain number takes the type of the Value beside it.
#pragma once

#include <concepts>

#include "ir/builder.h"

namespace gkfuse {

template <typename T>
concept ValueOrNumber = std::same_as<T, Value> || std::is_arithmetic_v<T>;

template <typename A, typename B>
concept OperandPair = ValueOrNumber<A> && ValueOrNumber<B> && !(std::is_arithmetic_v<A> && std::is_arithmetic_v<B>);

inline Value unary(Op op, Value x) { return x.builder().emit(op, {x}); }
inline Value binary(Op op, Value a, Value b) { return a.builder().emit(op, {a, b}); }
inline Value binary(Op op, Value a, Real b) { return binary(op, a, a.builder().constant(a.dtype(), b)); }
inline Value binary(Op op, Real a, Value b) { return binary(op, b.builder().constant(b.dtype(), a), b); }

// clang-format off
template <typename A, typename B> requires OperandPair<A, B> Value operator+(A a, B b) { return binary(Op::kAdd, a, b); }
template <typename A, typename B> requires OperandPair<A, B> Value operator-(A a, B b) { return binary(Op::kSub, a, b); }
template <typename A, typename B> requires OperandPair<A, B> Value operator*(A a, B b) { return binary(Op::kMul, a, b); }
template <typename A, typename B> requires OperandPair<A, B> Value operator/(A a, B b) { return binary(Op::kDiv, a, b); }
Value operator<(Value a, ValueOrNumber auto b) { return binary(Op::kLess, a, b); }
Value operator<=(Value a, ValueOrNumber auto b) { return binary(Op::kLessEqual, a, b); }
Value operator>(Value a, ValueOrNumber auto b) { return binary(Op::kGreater, a, b); }
Value operator>=(Value a, ValueOrNumber auto b) { return binary(Op::kGreaterEqual, a, b); }
Value maximum(Value a, ValueOrNumber auto b) { return binary(Op::kMaximum, a, b); }
// clang-format on

inline Value operator-(Value x) { return unary(Op::kNeg, x); }
inline Value abs(Value x) { return unary(Op::kAbs, x); }
inline Value sqrt(Value x) { return unary(Op::kSqrt, x); }
inline Value exp(Value x) { return unary(Op::kExp, x); }
inline Value log(Value x) { return unary(Op::kLog, x); }
inline Value log1p(Value x) { return unary(Op::kLog1p, x); }
inline Value sigmoid(Value x) { return unary(Op::kSigmoid, x); }

inline Value select(Value condition, Value yes, Value no) {
  return yes.builder().emit(Op::kSelect, {condition, yes, no});
}
/// `x` where the condition holds, and 0 elsewhere.
inline Value keep_where(Value condition, Value x) { return select(condition, x, x.builder().constant(x.dtype(), 0)); }

// These return `x` itself where it is already as asked.
Value cast(Value x, DType dtype);
Value reshape(Value x, const Shape& shape, Layout layout = Layout::kRowMajor);
Value broadcast_to(Value x, const Shape& shape);
Value transpose(Value x, const Ints& perm);
/// The block of `shape` that starts at `begin`.
Value crop(Value x, const Ints& begin, const Shape& shape);
Value pad(Value x, const Ints& head, const Ints& tail, double filler = 0);
/// Adds zeros at the end of each axis.
Value pad_to(Value x, const Shape& shape);
Value concat(const Values& parts, int64_t axis);

/// The elements at `begin + i * strides`, for each index i of `shape`.
Value subsample(Value x, const Shape& begin, const Ints& strides, const Shape& shape);

/// The reverse of `subsample`: `whole`, with `part` in the place of those elements.
Value embed(Value whole, Value part, const Shape& begin, const Ints& strides);
/// `extent` as a scalar.
Value number_of(Builder& builder, const Extent& extent, DType dtype);
/// Each element's place along `axis` of `shape`, as integers that broadcast against that shape.
Value places_along(Builder& builder, const Shape& shape, size_t axis);
Value filled(Builder& builder, Scalar scalar, const Shape& shape);

/// Keeps the reduced axes, with extent 1. No axes means no reduction.
Value reduce(Op op, Value x, const Ints& axes);
inline Value sum(Value x, const Ints& axes) { return reduce(Op::kReduceSum, x, axes); }

/// The axes first, first + 1, ..., last - 1.
Ints axis_range(size_t first, size_t last);

}  // namespace gkfuse
