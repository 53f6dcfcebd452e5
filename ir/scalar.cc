#include "ir/scalar.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace gkfuse {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);

constexpr uint64_t kHalfSign = 0x8000;

uint64_t half_infinity(FloatFormat format) { return uint64_t{0x7fff} >> format.fraction_bits << format.fraction_bits; }

uint64_t encode_half(FloatFormat format, Real number) {
  const uint64_t sign = std::signbit(number) ? kHalfSign : 0;
  const uint64_t infinity = half_infinity(format);
  if (std::isnan(number)) return infinity | uint64_t{1} << (format.fraction_bits - 1);
  const int exponent = std::max(std::ilogb(static_cast<double>(number)), 1 - format.max_exponent);
  if (exponent > format.max_exponent) return sign | infinity;
  // The significand's leading one adds to the exponent field, so rounding up carries into it by itself.
  const auto significand = std::llrint(std::abs(number) * std::ldexp(1.0, format.fraction_bits - exponent));
  return sign | ((static_cast<uint64_t>(exponent + format.max_exponent - 1) << format.fraction_bits) + significand);
}

double decode_half(FloatFormat format, uint64_t bits) {
  const uint64_t magnitude = bits & ~kHalfSign;
  const uint64_t infinity = half_infinity(format);
  if (magnitude > infinity) return NAN;
  const uint64_t field = std::max<uint64_t>(magnitude >> format.fraction_bits, 1);
  const auto significand = static_cast<double>(magnitude - ((field - 1) << format.fraction_bits));
  const int scale = static_cast<int>(field) - format.max_exponent - format.fraction_bits;
  const double value = magnitude == infinity ? INFINITY : std::ldexp(significand, scale);
  return (bits & kHalfSign) != 0 ? -value : value;
}

uint64_t saturate(DType dtype, Real number) {
  if (std::isnan(number)) return 0;
  const Real span = std::ldexp(1.0, 8 * byte_size(dtype));
  if (is_signed(dtype)) return static_cast<int64_t>(std::clamp(number, -span / 2, span / 2 - 1));
  return static_cast<uint64_t>(std::clamp<Real>(number, 0, span - 1));
}

}  // namespace

Scalar Scalar::of(DType dtype, Real number) {
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) {
    return {dtype, std::bit_cast<uint32_t>(static_cast<float>(number))};
  }
  if (dtype == DType::kFloat64) return {dtype, std::bit_cast<uint64_t>(static_cast<double>(number))};
  if (is_half(dtype)) return {dtype, encode_half(float_format(dtype), number)};
  if (dtype == DType::kBool) return {dtype, number != 0 ? 1U : 0U};
  return wrap(dtype, saturate(dtype, number));
}

Scalar Scalar::wrap(DType dtype, uint64_t pattern) {
  return {dtype, pattern & ~uint64_t{0} >> (64 - 8 * byte_size(dtype))};
}

Real Scalar::real() const {
  if (dtype == DType::kFloat32 || dtype == DType::kComplex64) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (dtype == DType::kFloat64) return std::bit_cast<double>(bits);
  if (is_half(dtype)) return decode_half(float_format(dtype), bits);
  return dtype == DType::kUInt64 ? static_cast<Real>(bits) : static_cast<Real>(integer());
}

int64_t Scalar::integer() const {
  if (dtype == DType::kBool) return bits != 0 ? 1 : 0;
  const int unused = is_signed(dtype) ? 64 - 8 * byte_size(dtype) : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

std::string to_string(Scalar scalar) {
  if (scalar.dtype == DType::kComplex64) {
    return fmt::format("{}{:+}i", static_cast<float>(scalar.real()),
                       std::bit_cast<float>(static_cast<uint32_t>(scalar.bits >> 32)));
  }
  if (scalar.dtype == DType::kFloat64) return fmt::to_string(static_cast<double>(scalar.real()));
  if (is_float(scalar.dtype)) return fmt::to_string(static_cast<float>(scalar.real()));
  return is_signed(scalar.dtype) ? fmt::to_string(scalar.integer()) : fmt::to_string(scalar.bits);
}

}  // namespace gkfuse
