#include "ir/reference/bounded.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gkfuse {
namespace {

bool is_below(Scalar a, Scalar b) {
  const Real x = a.real();
  const Real y = b.real();
  return x < y || (x == y && std::signbit(x) && !std::signbit(y));
}

Scalar complex_part(Scalar scalar, int shift) { return Scalar::wrap(DType::kFloat32, scalar.bits >> shift); }

Range whole_range(DType dtype) {
  if (dtype == DType::kComplex64) {
    const Range part = whole_range(DType::kFloat32);
    return {{dtype, part.low.bits << 32 | part.low.bits}, {dtype, part.high.bits << 32 | part.high.bits}};
  }
  return {Scalar::of(dtype, dtype == DType::kBool ? 0 : -INFINITY), Scalar::of(dtype, INFINITY)};
}

}  // namespace

// It is asked for at every element, and x87 is slow on infinities.
Range Range::anything(DType dtype) {
  static const auto ranges = [] {
    std::array<Range, static_cast<size_t>(DType::kComplex64) + 1> all;
    for (size_t i = 0; i < all.size(); ++i) all[i] = whole_range(static_cast<DType>(i));
    return all;
  }();
  return ranges[static_cast<size_t>(dtype)];
}

bool Range::accepts(Scalar scalar) const {
  if (scalar == low) return true;
  if (scalar.dtype == DType::kComplex64) {
    const auto part_accepts = [&](int shift) {
      return Range{complex_part(low, shift), complex_part(high, shift)}.accepts(complex_part(scalar, shift));
    };
    return part_accepts(0) && part_accepts(32);
  }
  if (std::isnan(scalar.real())) return std::isnan(low.real()) || is_anything();
  return !is_exact() && contains(scalar.real());
}

Range Range::hull(Range other) const {
  if (*this == other) return other;
  const bool is_nan = std::isnan(low.real());
  if (low.dtype == DType::kComplex64 || is_nan != std::isnan(other.low.real())) return anything(low.dtype);
  if (is_nan) return other;
  return {std::min(low, other.low, is_below), std::max(high, other.high, is_below)};
}

void Bounded::forget_bounds() {
  for (int64_t i = 0; i < value.size(); ++i) set(i, value.at(i), Range::anything(value.dtype()));
}

}  // namespace gkfuse
