#include "backends/cpu/cholesky.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace gkfuse {
namespace {

/// Eigen keeps columns together, so it sees each matrix transposed.
void factor(Eigen::MatrixXd& matrix, bool inverse) {
  const Eigen::LLT<Eigen::MatrixXd, Eigen::Upper> factors(matrix);
  matrix = factors.matrixU();
  if (factors.info() != Eigen::Success || !matrix.allFinite()) {
    matrix.setConstant(NAN);
  } else if (inverse) {
    factors.matrixU().solveInPlace(matrix.setIdentity());
    matrix.triangularView<Eigen::StrictlyLower>().setZero();
  }
}

template <typename Element>
void factor_all(int64_t side, bool inverse, int64_t first, int64_t count, const void* x, void* y) {
  Eigen::MatrixXd matrix(side, side);
  for (int64_t start = first * matrix.size(); count-- > 0; start += matrix.size()) {
    std::copy_n(static_cast<const Element*>(x) + start, matrix.size(), matrix.data());
    factor(matrix, inverse);
    std::copy_n(matrix.data(), matrix.size(), static_cast<Element*>(y) + start);
  }
}

}  // namespace

void factor_cholesky(DType dtype, int64_t side, bool inverse, int64_t first, int64_t count, const void* x, void* y) {
  (dtype == DType::kFloat64 ? factor_all<double> : factor_all<float>)(side, inverse, first, count, x, y);
}

}  // namespace gkfuse
