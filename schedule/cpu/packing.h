// How the copies of a product's operands, and its sums, lie in scratch memory.
#pragma once

#include "schedule/cpu/nests.h"

namespace gkfuse {

/// The pieces of a product's scratch memory, in order. In the last, one that keeps its right operand notes whether all
/// of that is finite.
enum ProductPiece : uint8_t { kLeftPiece, kRightPiece, kSumsPiece, kFinitenessPiece };

struct Packed {
  ProductPiece piece;
  /// By axis.
  Shape strides;
  /// From one step of K to the next in the right operand, and from one row to the next in the sums.
  int64_t pitch = 0;
  /// In elements, with the padding that register tiles run into. It is 0 for what is read or written in place.
  Extent size = 0;
};

struct Packing {
  /// One strip of rows, in the order of its tensor, since the register tile reads it one element at a time.
  Packed left;
  /// If it has several panels along one axis, each lies by itself, and `strides` hold only within one.
  Packed right;
  Extent panel_stride;
  bool has_panels = false;
  /// Or else, if the columns span several axes, all panels lie side by side in rows.
  bool has_rows = false;
  /// Those of one product for a block, or for a strip if all of K is one block.
  Packed sums;
  bool sums_one_strip;
};

Packing packing_of(const LoopNest& product);

}  // namespace gkfuse
