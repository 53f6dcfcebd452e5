#include "schedule/halide/conversion.h"

#include <cmath>

#include "schedule/halide/vector_math.h"

namespace gkfuse {
namespace {

using Halide::Float;
using Halide::select;
using Halide::UInt;

Expr number(const Expr& like, int64_t value) { return hl::make_const(like.type(), value); }

/// Narrows a float64 and marks an inexact result in its last bit, so that a second rounding is still the right one.
Expr round_to_odd(const Expr& wide) {
  const Expr nearest = converted(Float(32), wide);
  const Expr size = vector_math::magnitude(wide);
  const Expr rounded_size = vector_math::magnitude(converted(Float(64), nearest));
  const Expr bits = bits_as(UInt(32), nearest);
  return bits_as(Float(32), select(rounded_size > size, (bits - 1) | 1, rounded_size < size, bits | 1, bits));
}

/// The same for a 64-bit integer on its way into float64.
Expr integer_to_odd(const Expr& x) {
  const Expr wide = converted(Float(64), x);
  const Expr low_bits = x & number(x, 0x7ff);
  const Expr marked = (x ^ low_bits) | select(low_bits == 0, number(x, 0), number(x, 0x800));
  return select(vector_math::magnitude(wide) < hl::make_const(wide.type(), 0x1p53), wide, converted(Float(64), marked));
}

Expr round_to_bfloat16(const Expr& x) {
  const Expr bits = bits_as(UInt(32), x);
  const Expr rounded = select(x == x, bits + 0x7fff + ((bits >> 16) & 1), number(bits, 0x7fc00000));
  return bits_as(Float(32), rounded & number(bits, 0xffff0000));
}

/// Truncates and saturates, and takes NaN as 0.
Expr float_to_integer(const Expr& x, DType to) {
  const Scalar least = Scalar::of(to, -INFINITY);
  const Scalar greatest = Scalar::of(to, INFINITY);
  // Both limits are 0 or powers of two, so the float type holds them exactly.
  const Expr is_low = x < hl::make_const(x.type(), static_cast<double>(least.real()));
  const Expr fits = !is_low && x < hl::make_const(x.type(), static_cast<double>(greatest.real() + 1));
  const Expr inside = converted(register_type(to), select(fits, x, hl::make_zero(x.type())));
  return select(is_low, literal(least, lane_count(x)), fits || !(x == x), inside, literal(greatest, lane_count(x)));
}

}  // namespace

Halide::Type memory_type(DType dtype) {
  const int bits = 8 * byte_size(dtype);
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) return Float(bits);
  return is_signed(dtype) ? Halide::Int(bits) : UInt(bits);
}

Halide::Type register_type(DType dtype) { return dtype == DType::kBool ? Halide::Bool() : memory_type(widened(dtype)); }

Expr from_memory(DType dtype, const Expr& stored) {
  if (dtype == DType::kFloat16) return converted(Float(32), bits_as(Float(16), stored));
  return dtype == DType::kBFloat16 ? bits_as(Float(32), converted(UInt(32), stored) << 16) : stored;
}

Expr to_memory(DType dtype, const Expr& value) {
  if (dtype == DType::kFloat16) return bits_as(UInt(16), converted(Float(16), value));
  return converted(memory_type(dtype), dtype == DType::kBFloat16 ? bits_as(UInt(32), value) >> 16 : value);
}

Expr literal(Scalar scalar, int lanes) {
  const Halide::Type type = register_type(scalar.dtype).with_lanes(lanes);
  // Halide's comparison of expressions takes the constants -0 and +0 for one, and would share them.
  if (is_float(scalar.dtype) && scalar == Scalar::of(scalar.dtype, -0.0))
    return vector_math::negate(hl::make_zero(type));
  if (is_float(scalar.dtype)) return hl::make_const(type, static_cast<double>(scalar.real()));
  return is_signed(scalar.dtype) ? hl::make_const(type, scalar.integer()) : hl::make_const(type, scalar.bits);
}

Expr round_to(DType dtype, const Expr& x) {
  if (!is_half(dtype)) return converted(register_type(dtype), x);
  const Expr single = x.type().bits() == 64 ? round_to_odd(x) : x;
  return dtype == DType::kBFloat16 ? round_to_bfloat16(single) : converted(Float(32), converted(Float(16), single));
}

Expr convert(const Expr& x, DType from, DType to) {
  const int lanes = lane_count(x);
  if (from == to) return x;
  if (to == DType::kBool) return !(x == hl::make_zero(x.type()));
  if (from == DType::kBool) return select(x, literal(Scalar::of(to, 1), lanes), literal(Scalar::of(to, 0), lanes));
  if (is_float(from)) return is_float(to) ? round_to(to, x) : float_to_integer(x, to);
  if (!is_half(to)) return converted(register_type(to), x);
  return round_to(to, byte_size(from) == 8 ? integer_to_odd(x) : converted(Float(byte_size(from) == 4 ? 64 : 32), x));
}

}  // namespace gkfuse
