// How the blocked layouts store a tensor. Each pads some axes with zeros, cuts them into blocks, and permutes the
// pieces:
//
//     NC1HWC0:  [N, C, H, W]  ->  padded [N, C1 * C0, H, W]  ->  pieces [N, C1, C0, H, W]  ->  [N, C1, H, W, C0]
//
// FRACTAL_Z and FRACTAL_Z_3D then merge all but the last three axes. C1HWNCoC0 puts each block on a square's diagonal.
#pragma once

#include <optional>

#include "ir/type.h"

namespace gkfuse {

/// C0, the length of a block of channels.
int64_t channel_block(DType dtype);

struct Blocking {
  Layout layout;
  /// By logical axis: the length of its blocks, or 0 if it is not cut.
  Ints blocks;
  Ints perm;

  /// Throws BadInput if the layout cannot hold the type's rank.
  explicit Blocking(const TensorType& type);

  Shape padded(const Shape& shape) const;
  Shape pieces(const Shape& shape) const;
  Shape permuted(const Shape& shape) const;
  Shape stored(const Shape& shape) const;
  /// Where the one or two pieces of a logical axis are among the permuted ones, the outer first.
  Ints places_of(size_t axis) const;

  bool operator==(const Blocking&) const = default;
};

bool can_hold(Layout layout, size_t rank);

/// A logical shape without padding that is stored as `stored`, if there is one. A filter gets a window of one tap.
std::optional<Shape> whole_shape(Layout layout, DType dtype, const Shape& stored);

}  // namespace gkfuse
