// Element types.
#pragma once

#include <cstdint>
#include <string_view>

namespace gkfuse {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
};

constexpr bool is_signed(DType type) { return type >= DType::kInt8 && type <= DType::kInt64; }
constexpr bool is_integer(DType type) { return type >= DType::kInt8 && type <= DType::kUInt64; }
constexpr bool is_float(DType type) { return type >= DType::kFloat16 && type <= DType::kFloat64; }
constexpr bool is_half(DType type) { return type == DType::kFloat16 || type == DType::kBFloat16; }

/// The type in which sums and composite formulas are computed.
constexpr DType widened(DType type) { return is_half(type) ? DType::kFloat32 : type; }

int byte_size(DType type);
std::string_view to_string(DType type);
DType parse_dtype(std::string_view name);

/// A binary floating-point format.
struct FloatFormat {
  int fraction_bits;
  int max_exponent;

  /// The gap between 1 and the next number.
  double epsilon() const;
  double smallest_normal() const;
  double largest() const;
};

FloatFormat float_format(DType type);

}  // namespace gkfuse
