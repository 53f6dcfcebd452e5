// One element of any type.
#pragma once

#include <cstdint>
#include <string>

#include "ir/dtype.h"

namespace gkfuse {

/// A real number wide enough to hold every float64 and every 64-bit integer exactly.
using Real = long double;

/// An element as it lies in memory. Equality compares bits, so -0 differs from +0 and a NaN equals itself.
struct Scalar {
  DType dtype = DType::kBool;
  uint64_t bits = 0;

  /// Converts as Cast does: floats round to nearest even; integers truncate, saturate and take NaN as 0.
  static Scalar of(DType dtype, Real number);
  /// Keeps the low bits of `pattern`, which is how integers wrap.
  static Scalar wrap(DType dtype, uint64_t pattern);

  Real real() const;
  /// An integer or boolean, extended to 64 bits.
  int64_t integer() const;

  bool operator==(const Scalar&) const = default;
};

std::string to_string(Scalar scalar);

}  // namespace gkfuse
