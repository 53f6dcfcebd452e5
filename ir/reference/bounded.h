// A value together with the range in which every correct implementation's result lies.
#pragma once

#include "ir/tensor.h"

namespace gkfuse {

/// Equal bits demand those bits, or any NaN for a NaN. The type's whole range accepts anything, NaN included.
struct Range {
  Scalar low;
  Scalar high;

  static Range anything(DType dtype);
  bool is_exact() const { return low == high; }
  bool is_anything() const { return *this == anything(low.dtype); }
  bool contains(Real number) const { return low.real() <= number && number <= high.real(); }
  /// 0 if it is exact, also at an infinity or a NaN.
  Real width() const { return is_exact() ? 0 : high.real() - low.real(); }
  bool accepts(Scalar scalar) const;
  /// The smallest range that holds both.
  Range hull(Range other) const;

  bool operator==(const Range&) const = default;
};

struct Bounded {
  Tensor value;
  Tensor low;
  Tensor high;

  /// The bounds share the value's memory.
  static Bounded exact(const Tensor& tensor) { return {tensor, tensor, tensor}; }
  static Bounded zeros(const TensorType& type) { return {Tensor(type), Tensor(type), Tensor(type)}; }

  bool is_exact() const { return low.bytes().data() == high.bytes().data(); }
  Range range(int64_t index) const { return {low.at(index), high.at(index)}; }
  void set(int64_t index, Scalar scalar, Range range) {
    value.set(index, scalar);
    low.set(index, range.low);
    high.set(index, range.high);
  }
  /// Lets each element be anything. The bounds must have memory of their own.
  void forget_bounds();
};

}  // namespace gkfuse
