// The core cycles of a matrix product or a convolution whose data is in the cache.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// For one choice of sides, and any blocks.
class ProductCost {
 public:
  ProductCost(const LoopSpace& space, const Machine& machine, const Term& product, const MatmulSchedule& sides);

  /// For one step of K.
  double tile_cycles(int rows, int vectors) const;
  double cycles(const Schedule& schedule) const;
  /// The part of those that is spent outside the register tiles.
  double moving_cycles(const Schedule& schedule) const;

 private:
  double blocks_along(const Schedule& schedule, AxisSet side) const;
  double tiles_along(const Schedule& schedule, AxisSet side, int tile) const;

  const LoopSpace& space_;
  const Term& product_;
  int lanes_;
  bool is_depthwise_;
  double products_;
  /// To pack all of an operand once, and to write all the outputs.
  double left_ = 0;
  double right_ = 0;
  double outputs_ = 0;
};

double product_cycles(const LoopNest& nest);

}  // namespace gkfuse
