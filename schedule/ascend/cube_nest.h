// What the cube unit can do of a product by itself, and the nest in which it does so.
#pragma once

#include <optional>

#include "schedule/ascend/nest.h"

namespace gkfuse::ascend {

/// Axes that the cube unit takes as one side of a matrix, from the outermost in.
using Side = std::vector<size_t>;

AxisSet set_of(const Side& side);

/// The roles of the axes in a loop space whose only reduction is a matmul.
struct Product {
  explicit Product(const LoopSpace& space);

  TermId sums;
  /// Without the widening that the cube unit does itself.
  TermId left;
  TermId right;
  /// In the order of the first store. The cube unit stores rows, so the columns are what that has side by side.
  Side batch;
  Side rows;
  Side columns;
};

/// What happens to the sums on their way out of L0C: a bias, a ReLU, and a rounding to half precision.
struct Finish {
  /// The load of a row or a column.
  std::optional<TermId> bias = {};
  bool rectifies = false;
};
/// Empty if the value needs more than that.
std::optional<Finish> finish_of(const LoopSpace& space, const Product& product, TermId value);

/// Whether the cube unit can load a matrix whose sides end in these axes. A dynamic pitch is checked at the launch.
bool is_loadable(const LoopSpace& space, const Term& term, size_t one, size_t other);
/// Whether it can store the sums at this index.
bool is_storable(const LoopSpace& space, const Product& product, const Index& index);
/// Whether the side's axes count through the index as one axis would.
bool is_even(const LoopSpace& space, const Side& side, const Index& index);

/// Whether it can do the whole of a space with one store.
bool fits_cube(const LoopSpace& space);

/// Needs a space that `fits_cube`. The nest has no tile sizes yet.
Nest cube_nest(const LoopSpace& space);

/// Whether it multiplies matrices of floats.
bool has_matmul(const LoopSpace& space);

}  // namespace gkfuse::ascend
