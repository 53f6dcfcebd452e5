// Running results of a reduction, in registers.
#pragma once

#include <string>

#include "schedule/halide/scope.h"

namespace gkfuse {

/// Holds a tile's worth of running results, in whichever form combines fastest.
class Accumulator {
 public:
  /// With `is_wide`, a sum of floats runs in float64.
  Accumulator(Scope& scope, const Term& reduction, Lanes lanes, bool is_wide = false);

  /// `value` has the reduction's type, and `lanes` may be those of a ragged tile.
  void add(Scope& scope, const Expr& value, const Lanes& lanes) const;
  /// Adds all of `other`, whose lanes are these with `axes` besides.
  void absorb(Scope& scope, const Accumulator& other, AxisSet axes) const;
  /// In the reduction's type.
  Expr result(Scope& scope) const;

 private:
  Expr read(Scope& scope) const;
  void combine(Scope& scope, const Expr& running) const;

  const Term& reduction_;
  /// What the running results are combined by, and held as.
  Op op_;
  DType dtype_;
  Lanes lanes_;
  std::string name_;
};

inline bool is_float_sum(const Term& reduction) { return reduction.op == Op::kAdd && is_float(reduction.dtype); }

/// Makes the lanes past the end of a dynamic axis count for nothing.
Expr masked(Scope& scope, const Expr& value, const Lanes& lanes, Scalar identity);

/// Combines the lanes along `axes` by `op`.
Expr fold_lanes(Scope& scope, Op op, DType dtype, const Expr& value, const Lanes& lanes, AxisSet axes);

}  // namespace gkfuse
