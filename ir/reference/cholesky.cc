#include "ir/reference/cholesky.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace gkfuse {
namespace {

constexpr Real kEpsilon = std::numeric_limits<double>::epsilon();
/// Beyond this relative error, whether the factorisation succeeds is a matter of rounding.
constexpr Real kLargestDoubt = 1e-2;

struct Matrix {
  int64_t side;
  std::vector<Real> elements = std::vector<Real>(side * side);

  Real& at(int64_t row, int64_t column) { return elements[row * side + column]; }
  Real norm() const {
    return std::sqrt(std::inner_product(elements.begin(), elements.end(), elements.begin(), Real{0}));
  }
};

/// Replaces a lower triangle by its factor, or returns false. The diagonal is first scaled by 1 + `shift`.
bool factor(Matrix& a, Real shift) {
  for (int64_t row = 0; row < a.side; ++row) {
    a.at(row, row) *= 1 + shift;
    for (int64_t column = 0; column <= row; ++column) {
      Real rest = a.at(row, column);
      for (int64_t k = 0; k < column; ++k) rest -= a.at(row, k) * a.at(column, k);
      if (!std::isfinite(rest) || (column == row && rest <= 0)) return false;
      a.at(row, column) = column == row ? std::sqrt(rest) : rest / a.at(column, column);
    }
  }
  return true;
}

Matrix inverse_of(Matrix& lower) {
  Matrix inverse{lower.side};
  for (int64_t row = 0; row < lower.side; ++row) {
    for (int64_t column = 0; column <= row; ++column) {
      Real rest = column == row ? 1 : 0;
      for (int64_t k = column; k < row; ++k) rest -= lower.at(row, k) * inverse.at(k, column);
      inverse.at(row, column) = rest / lower.at(row, row);
    }
  }
  return inverse;
}

/// Of the matrix that starts at the element `first`.
void factor_one(const Bounded& x, int64_t first, bool wants_inverse, Bounded& result) {
  const DType dtype = x.value.dtype();
  const int64_t side = x.value.shape().back();
  Matrix lower{side};
  Matrix uncertainty{side};
  for (int64_t i = 0; i < side * side; ++i) {
    if (i % side > i / side) continue;
    lower.elements[i] = x.value.at(first + i).real();
    uncertainty.elements[i] = x.range(first + i).width();
  }
  const Real backward_error = 4 * side * kEpsilon;
  Matrix nearby = lower;
  if (!factor(lower, 0)) {
    const bool is_certain = uncertainty.norm() == 0 && !factor(nearby, side * backward_error);
    const Scalar nan = Scalar::of(dtype, NAN);
    for (int64_t i = 0; i < side * side; ++i) {
      result.set(first + i, nan, is_certain ? Range{nan, nan} : Range::anything(dtype));
    }
    return;
  }
  const Matrix inverse = inverse_of(lower);
  const Matrix& wanted = wants_inverse ? inverse : lower;
  const Real doubt =
      std::pow(inverse.norm(), 2) * (backward_error * std::pow(lower.norm(), 2) + 2 * uncertainty.norm());
  const Real slack = doubt * wanted.norm();
  for (int64_t i = 0; i < side * side; ++i) {
    const Real exact = wanted.elements[i];
    const Real room = i % side > i / side ? 0 : slack;
    const Range range{Scalar::of(dtype, exact - room), Scalar::of(dtype, exact + room)};
    result.set(first + i, Scalar::of(dtype, exact), doubt < kLargestDoubt ? range : Range::anything(dtype));
  }
}

}  // namespace

Bounded reference_cholesky(const Bounded& x, bool inverse) {
  Bounded result = Bounded::zeros(x.value.type());
  const int64_t side = x.value.shape().back();
  for (int64_t first = 0; first < x.value.size(); first += side * side) factor_one(x, first, inverse, result);
  return result;
}

}  // namespace gkfuse
