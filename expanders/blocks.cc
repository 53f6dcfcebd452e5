#include "expanders/blocks.h"

#include "expanders/formula.h"

namespace gkfuse {
namespace {

Shape with_last(Shape shape, const Shape& last) {
  shape.pop_back();
  shape.insert(shape.end(), last.begin(), last.end());
  return shape;
}

/// In a square that is read as one row, the diagonal's elements lie one more than a side apart.
Value to_diagonals(Value x) {
  const Shape shape = x.shape();
  const int64_t side = shape.back().value();
  const Value spaced = pad_to(reshape(x, with_last(shape, {side, 1})), with_last(shape, {side, side + 1}));
  const Value rows = reshape(spaced, with_last(shape, {side * (side + 1)}));
  return crop(rows, Ints(shape.size()), with_last(shape, {side * side}));
}

Value from_diagonals(Value x, const Shape& shape) {
  const int64_t side = shape.back().value();
  return diagonal(reshape(x, with_last(shape, {side * side})), side);
}

}  // namespace

Value logical_to_pieces(Value x, const Blocking& blocking) {
  return transpose(reshape(pad_to(x, blocking.padded(x.shape())), blocking.pieces(x.shape())), blocking.perm);
}

Value pieces_to_logical(Value pieces, const Blocking& blocking, const Shape& shape) {
  Ints inverse(blocking.perm.size());
  for (int64_t i = 0; i < std::ssize(inverse); ++i) inverse[blocking.perm[i]] = i;
  return crop(reshape(transpose(pieces, inverse), blocking.padded(shape)), Ints(shape.size()), shape);
}

Value stored_to_pieces(Value x) {
  const Shape shape = Blocking(x.type()).permuted(x.shape());
  return x.type().layout == Layout::kC1HWNCoC0 ? from_diagonals(x, shape) : reshape(x, shape);
}

Value pieces_to_stored(Value pieces, const TensorType& type) {
  return reshape(type.layout == Layout::kC1HWNCoC0 ? to_diagonals(pieces) : pieces, type.shape, type.layout);
}

Value unblock(Value x) { return pieces_to_logical(stored_to_pieces(x), Blocking(x.type()), x.shape()); }

Value block(Value x, Layout layout) {
  const TensorType type{x.dtype(), x.shape(), layout};
  return pieces_to_stored(logical_to_pieces(x, Blocking(type)), type);
}

}  // namespace gkfuse
