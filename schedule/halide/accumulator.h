// Running results of a reduction, in registers.
#pragma once

#include <string>

#include "schedule/halide/combiner.h"

namespace gkfuse {

/// Holds a tile's worth of running results, in whichever form combines fastest.
class Accumulator {
 public:
  /// With `is_wide`, a sum of floats runs in float64.
  Accumulator(Scope& scope, const Term& reduction, Lanes lanes, bool is_wide = false);

  /// Adds the reduction's operands in the current tile, which may be ragged.
  void add(Scope& tile) const;
  /// Adds all of `other`, whose lanes are these with `axes` besides.
  void absorb(Scope& scope, const Accumulator& other, AxisSet axes) const;
  /// In the types of the reduction's operands, with the lanes along `folded` combined.
  Carried results(Scope& scope, AxisSet folded = 0) const;

 private:
  Carried read(Scope& scope) const;
  void combine(Scope& scope, const Carried& values, bool are_later = false) const;

  const Term& reduction_;
  /// Of the running results, as they are held.
  Combiner combiner_;
  Lanes lanes_;
  std::vector<std::string> names_;
};

inline bool is_float_sum(const Term& reduction) { return reduction.op == Op::kAdd && is_float(reduction.dtype); }

/// The scope's own lanes, with whole tiles of the axes that are still to be swept.
Lanes lanes_of_sweep(const Scope& row, const Tiling& tiling, AxisSet swept);

}  // namespace gkfuse
