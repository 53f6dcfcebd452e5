// The factorisation that Eigen runs, in float64 whatever the tensor holds.

#include <Eigen/Cholesky>
#include <atomic>
#include <cmath>

#include "backends/cpu/library.h"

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
void factor_one(const LibraryRun& call, int64_t number) {
  const int64_t side = call.result.shape.back().value();
  Eigen::MatrixXd matrix(side, side);
  std::copy_n(static_cast<const Element*>(call.addresses[0]) + number * matrix.size(), matrix.size(), matrix.data());
  factor(matrix, call.attrs[attr::kInverse]);
  std::copy_n(matrix.data(), matrix.size(), static_cast<Element*>(call.addresses[1]) + number * matrix.size());
}

void run(const LibraryRun& call) {
  const int64_t side = call.result.shape.back().value();
  std::atomic<bool> lacks_memory = false;
  call.share(call.result.stored_count().value() / side / side, [&](int64_t number) {
    try {
      (call.result.dtype == DType::kFloat64 ? factor_one<double> : factor_one<float>)(call, number);
    } catch (const std::bad_alloc&) {
      lacks_memory = true;
    }
  });
  if (lacks_memory) throw std::bad_alloc();
}

}  // namespace

const LibraryKernel kCholeskyKernel = {Op::kCholesky, run, nullptr};

}  // namespace gkfuse
